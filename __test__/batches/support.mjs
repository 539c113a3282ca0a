// What the tests of batches share.
import { range } from '../support/lists.mjs';
import { until } from '../support/wait.mjs';

export const SOON = { timeout: 20_000 };

/** Subscribes, and gives a list that grows by the messages of each call. `process` also gets the call's number, from 1. */
export function recordBatches(channel, { process, ...options }) {
  const calls = [];
  channel.subscribeBatch({
    ...options,
    process(batch, context) {
      const number = calls.push(batch.map(({ message }) => message));
      return process?.(batch, context, number);
    },
  });
  return calls;
}

export function untilCalls(calls, count) {
  return until(
    () => calls.length >= count,
    () => `${count} calls, of ${JSON.stringify(calls).slice(0, 500)}`,
  );
}

export function publishEach(channel, messages, options) {
  return Promise.all(messages.map((message) => channel.publish(message, options)));
}

/** `a0`, `a1` and so on, for `publishGrouped`. */
export const namesIn = (group, count) => range(count).map((at) => `${group}${at}`);

export const sizesOf = (calls) => calls.map(({ length }) => length);

export const ofGroup = (names, group) => names.filter((name) => name[0] === group);

export async function deadContents(channel) {
  return (await channel.deadLetters({ limit: 1000 })).map(({ content }) => content).sort();
}
