// Work on the typed channel, which only this package has.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { groupOf, inParallel, messagesOf, SMALL } from '../harness/messages.mjs';
import { now } from '../harness/numbers.mjs';
import { ROOT } from '../harness/paths.mjs';
import { typed } from './queue.mjs';

/** @import { Message } from '../types.js' */

const message = messagesOf(SMALL);
const IN_FLIGHT = 500;
const REST_MS = 3_600_000;
const NEWCOMER_GAP_MS = 10;

/**
 * Subscribes until the handler has been called `calls` times, and resolves to the time from the first to the last.
 *
 * @param {{ channel: string, concurrency: number, calls: number }} work
 * @param {(message: Message) => void} handler
 */
async function consume({ channel, concurrency, calls }, handler) {
  const subscribed = typed(channel);
  let [seen, firstAt] = [0, 0];
  /** @type {number} */
  const took = await new Promise((resolve) => {
    subscribed.subscribe({
      concurrency,
      async process(each) {
        firstAt ||= now();
        if (++seen === calls) resolve(now() - firstAt);
        handler(each);
      },
    });
  });
  await subscribed.unsubscribe();
  return took;
}

/** @param {{ channel: string, concurrency: number, calls: number }} work */
export const consumeSome = (work) => consume(work, () => {});

/** @param {{ channel: string, settings: import('../../js/index.js').ChannelSettings }} change */
export const configure = async ({ channel, settings }) => void (await typed(channel).configure(settings));

/** @param {{ channel: string, rate: import('../../js/index.js').Rate }} limit */
export async function limitFirstGroup({ channel, rate }) {
  await typed(channel).configure({ rate }, { group: groupOf(message(0), 1) });
}

/** @param {{ channel: string }} place */
export const countWaiting = async ({ channel }) => (await typed(channel).stats()).waiting;

/** @param {{ channel: string }} place */
export const listGroups = async ({ channel }) => (await typed(channel).groups()).length;

/** @param {{ channel: string }} place */
export const clear = ({ channel }) => typed(channel).clear();

/**
 * Makes each group of a backlog that has one message in each rest for an hour.
 *
 * @param {{ channel: string, count: number }} backlog
 */
export async function restGroups({ channel, count }) {
  /** @type {typeof import('../../js/index.js')} */
  const { RetryLater } = createRequire(import.meta.url)(ROOT);
  const later = new RetryLater(REST_MS, { scope: 'group' });
  await consume({ channel, concurrency: 100, calls: count }, () => {
    throw later;
  });
}

/**
 * Fills a new group and drains it. Resolves to its messages a second.
 *
 * @param {{ channel: string, count: number }} work
 */
export async function rateOfOneGroup({ channel, count }) {
  const producer = typed(channel);
  await inParallel(count, IN_FLIGHT, (n) => producer.publish(message(n), { group: 'ready' }));
  let inOrder = 0;
  const took = await consume({ channel, concurrency: 10, calls: count }, ({ n }) => {
    if (n === inOrder) inOrder++;
  });
  assert.equal(inOrder, count, 'messages handled in order');
  return ((count - 1) * 1000) / took;
}

/**
 * The times from `publish` to the handler for the one message of each new group, while a backlog drains.
 *
 * @param {{ channel: string, count: number }} work
 */
export async function timeNewcomers({ channel, count }) {
  const subscribed = typed(channel);
  /** @type {(time: number) => void} */
  let arrived = () => {};
  subscribed.subscribe({ concurrency: 1, process: async ({ n }) => void (n < 0 && arrived(now())) });
  const times = [];
  for (let n = 1; n <= count; n++) {
    await sleep(NEWCOMER_GAP_MS);
    /** @type {Promise<number>} */
    const arrival = new Promise((resolve) => (arrived = resolve));
    const sentAt = now();
    const [handledAt] = await Promise.all([arrival, subscribed.publish(message(-n), { group: `new-${n}` })]);
    times.push(handledAt - sentAt);
  }
  await subscribed.unsubscribe();
  return times;
}

/** @type {number[]} */
const starts = [];

/** @param {{ channel: string, concurrency: number }} work */
export function noteStarts({ channel, concurrency }) {
  typed(channel).subscribe({ concurrency, process: async () => void starts.push(now()) });
}

export const startTimes = () => starts;
