// Ways to wait for a condition.
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Polls until `check` gives a truthy value, and returns that value. Without an `interval`, a long wait polls less
 * often, so that tests which wait leave the processor to those which work.
 * @template T
 * @param {() => T | Promise<T>} check
 * @param {string | (() => string)} description what is awaited, for the failure message
 * @param {{ timeout?: number, interval?: number }} [options]
 * @returns {Promise<Exclude<T, false | null | undefined>>}
 */
export async function until(check, description, { timeout = 20_000, interval } = {}) {
  const start = performance.now();
  for (;;) {
    const value = await check();
    if (value) return /** @type {Exclude<T, false | null | undefined>} */ (value);
    const waited = performance.now() - start;
    if (waited > timeout) {
      const awaited = typeof description === 'function' ? description() : description;
      throw new Error(`waited ${timeout} ms in vain for: ${awaited}`);
    }
    await sleep(interval ?? Math.min(10 + waited / 20, 50));
  }
}

/**
 * Holds handlers back: they await `opened`, and the test calls `open`.
 * @returns {{ opened: Promise<void>, open: () => void }}
 */
export function gate() {
  let open = () => {};
  /** @type {Promise<void>} */
  const opened = new Promise((resolve) => {
    open = () => resolve();
  });
  return { opened, open };
}

/**
 * Resolves with the signal's reason once it has aborted.
 * @param {AbortSignal} signal
 * @returns {Promise<unknown>}
 */
export function aborted(signal) {
  return new Promise((resolve) => {
    if (signal.aborted) resolve(signal.reason);
    else signal.addEventListener('abort', () => resolve(signal.reason), { once: true });
  });
}

/**
 * Keeps the event loop busy, as a handler that computes does.
 * @param {number} ms
 */
export function blockEventLoop(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}
