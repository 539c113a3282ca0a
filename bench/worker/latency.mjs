import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { inParallel, messagesOf, SMALL } from '../harness/messages.mjs';
import { now } from '../harness/numbers.mjs';
import { queue, typed } from './queue.mjs';

const message = messagesOf(SMALL);

// Long enough for every queue to acknowledge and to wait on Redis again.
const QUIET_MS = 2;

/** @type {(arrival: [n: number, time: number]) => void} */
let arrived = () => {};

/**
 * The times from `send` until a handler calls `arrived`, one message at a time.
 *
 * @param {{ warmUp: number, count: number }} work
 * @param {(n: number) => Promise<unknown>} send
 */
async function timeArrivals({ warmUp, count }, send) {
  /** @type {number[]} */
  const times = [];
  for (let n = 0; n < warmUp + count; n++) {
    if (n >= warmUp) await sleep(QUIET_MS);
    /** @type {Promise<[n: number, time: number]>} */
    const arrival = new Promise((resolve) => (arrived = resolve));
    const sentAt = now();
    const [[handled, handledAt]] = await Promise.all([arrival, send(n)]);
    assert.equal(handled, n, 'the message handled');
    if (n >= warmUp) times.push(handledAt - sentAt);
  }
  return times;
}

/**
 * The times from `publish` to the handler.
 *
 * @param {{ channel: string, warmUp: number, count: number }} work
 */
export async function timeDeliveries(work) {
  const start = await queue().consumer(work.channel, {
    concurrency: 1,
    handler: async ({ n }) => arrived([n, now()]),
  });
  const producer = await queue().producer(work.channel);
  start();
  return timeArrivals(work, (n) => producer.publish(message(n)));
}

/** @type {string[]} */
const parkedIds = [];

/**
 * Parks a message for each notification to come, so that no parking disturbs the timing.
 *
 * @param {{ channel: string, warmUp: number, count: number }} work
 */
export async function parkForNotifications({ channel, warmUp, count }) {
  const parked = typed(channel);
  parked.subscribe({
    concurrency: 1,
    async process({ n }, { step }) {
      const value = await step.waitFor('go');
      arrived([value === n ? n : NaN, now()]);
    },
  });
  for (let n = 0; n < warmUp + count; n++) parkedIds[n] = (await parked.publish(message(n))).id;
  while ((await parked.stats()).parked < warmUp + count) await sleep(10);
}

/**
 * The times from `notify` until the handler goes on after `waitFor`.
 *
 * @param {{ channel: string, warmUp: number, count: number }} work
 */
export function timeNotifications(work) {
  const parked = typed(work.channel);
  return timeArrivals(work, (n) => parked.notify(parkedIds[n], 'go', n));
}

/**
 * The times from `publish` to the result, one message at a time.
 *
 * @param {{ channel: string, warmUp: number, count: number }} work
 */
export async function timeResults({ channel, warmUp, count }) {
  (await queue().consumer(channel, { concurrency: 1, handler: async () => {} }))();
  const producer = await queue().producer(channel);

  /** @type {number[]} */
  const times = [];
  for (let n = 0; n < warmUp + count; n++) {
    if (n >= warmUp) await sleep(QUIET_MS);
    const sentAt = now();
    const result = await producer.request?.(message(n));
    if (n >= warmUp) times.push(now() - sentAt);
    assert.deepEqual(result, { n }, 'the result');
  }
  return times;
}

/** @type {number[]} */
const latenesses = [];

/** @param {{ channels: string[] }} work */
export async function watchDelayed({ channels }) {
  /** @type {import('../types.js').Handler} */
  const handler = async ({ due }) => void latenesses.push(now() - Number(due));
  for (const channel of channels) (await queue().consumer(channel, { concurrency: 1, handler }))();
}

/**
 * Each channel has one delayed message at a time, so no earlier message's timer can wake its consumer.
 *
 * @param {{ channels: string[], each: number, longestDelay: number }} work
 */
export function publishDelayed({ channels, each, longestDelay }) {
  return inParallel(channels.length, channels.length, async (index) => {
    const producer = await queue().producer(channels[index]);
    for (let n = 0; n < each; n++) {
      await sleep(longestDelay * (1 + Math.random() / 2));
      const delay = Math.ceil(Math.random() * longestDelay);
      await producer.publish({ ...message(n), due: now() + delay }, { delay });
    }
  });
}

export const lateness = () => latenesses;
