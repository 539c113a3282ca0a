// Shares the event loop. A backlog arrives faster than the loop turns, so after a slice of time all further work
// waits for the next turn, behind the server's own I/O.
import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers';

const SLICE_MS = 2;

let sliceEnd: number | undefined;
let waiting = new Set<() => void>();

export function hasTime(now: number = performance.now()): boolean {
  if (sliceEnd === undefined) {
    sliceEnd = now + SLICE_MS;
    setImmediate(nextTurn);
  }
  return now < sliceEnd;
}

/** For work that `hasTime` has just refused. Each waiting task gets to do something in every turn. */
export function inNextTurn(task: () => void): void {
  waiting.add(task);
}

function nextTurn(): void {
  const tasks = waiting;
  sliceEnd = undefined;
  waiting = new Set();
  for (const task of tasks) task();
}
