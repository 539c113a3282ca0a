// What the tests of a shared limit have in common.
import assert from 'node:assert/strict';
import { range } from '../support/lists.mjs';
import { connectQueue } from '../support/queue.mjs';
import { uniqueChannel } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

export const HOURLY = { max: 1, per: HOUR };
export const QUICK = { max: 200, per: 1000 };

/** A limit of the test's own, and `count` channels under it. */
export async function openLimit(t, { url }, rate, count = 2, options = {}) {
  const queue = await connectQueue(t, { url, ...options });
  const limit = queue.limit(uniqueChannel('Limit'));
  await limit.configure({ rate });
  const channels = range(count).map(() => queue.channel(uniqueChannel()));
  for (const channel of channels) await channel.configure({ limit: limit.name });
  return { queue, limit, channels };
}

export const fill = (channel, count, message, options) =>
  Promise.all(range(count).map(() => channel.publish(message, options)));

/** Waits until just these channels wait for the limit. */
export function untilWaiting(limit, channels) {
  const expected = `${channels.map(({ name }) => name).toSorted()}`;
  const matches = async () => `${(await limit.stats()).waitingChannels.toSorted()}` === expected;
  return until(matches, `these wait for the limit: ${expected}`);
}

/** The window is a little short of `per`: a busy machine can stop a process between the last check and the handler. */
export function assertWithinRate(times, { max, per, burst = 1 }) {
  const inWindowFrom = (from) => times.filter((time) => time >= from && time < from + 0.9 * per).length;
  const most = Math.max(...times.map(inWindowFrom));
  assert.ok(most <= max + burst, `${most} handlers started in one window`);
}
