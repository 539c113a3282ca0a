// A batch handler that takes its time, and now and then fails.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../harness/numbers.mjs';
import { typed } from './queue.mjs';

/** @type {{ size: number, startedAt: number, endedAt: number, done: number[] }[]} */
const calls = [];

/**
 * It stops at the first attempt of every so many messages, and throws.
 *
 * @param {{ channel: string, size: number, handlerMs: number, failEvery: number }} work
 */
export function noteBatches({ channel, size, handlerMs, failEvery }) {
  typed(channel).subscribeBatch({
    size,
    async process(batch) {
      const startedAt = now();
      await sleep(handlerMs);
      const culprit = batch.findIndex(
        ({ message, retried }) => (message.n + 1) % failEvery === 0 && !retried,
      );
      const done = culprit < 0 ? batch : batch.slice(0, culprit);
      calls.push({
        size: batch.length,
        startedAt,
        endedAt: now(),
        done: done.map(({ message }) => message.n),
      });
      if (culprit < 0) return;
      for (const { succeed } of done) succeed();
      throw new Error('a planned failure');
    },
  });
}

export const batchCalls = () => calls;
