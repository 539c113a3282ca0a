// Time and timers, from Rust: a user's test may have replaced any of Node's, even before this package was loaded.
import type { TimerId, Timers } from '../native/addon';
import { inCleanContext } from './async-context';
import { loadNative } from '../native/load';

export interface Timer {
  readonly id: TimerId;
  readonly at: number;
}

const callbacks = new Map<TimerId, () => void>();
let timers: Timers | undefined;
let lastId = 0;

/** In milliseconds. */
export function now(): number {
  return loadNative().now();
}

/** Calls back in a clean async context once `now()` has reached `time`. It does not keep the process alive. */
export function setTimer(time: number, callback: () => void): Timer {
  const timer = { id: ++lastId, at: Math.min(Math.ceil(time), Number.MAX_SAFE_INTEGER) };
  timers ??= inCleanContext(() => new (loadNative().Timers)(callDue));
  timers.set(timer.id, timer.at);
  callbacks.set(timer.id, callback);
  return timer;
}

export function clearTimer(timer: Timer | undefined): void {
  if (timer && callbacks.delete(timer.id)) timers?.clear(timer.id, timer.at);
}

function callDue(ids: TimerId[]): void {
  for (const id of ids) {
    const callback = callbacks.get(id);
    callbacks.delete(id);
    if (callback) inCleanContext(callback);
  }
}

export function endsWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const timer = setTimer(now() + ms, () => resolve(false));
    work.finally(() => clearTimer(timer)).then(() => resolve(true), reject);
  });
}
