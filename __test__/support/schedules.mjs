// Schedules, their runs and their times.
import { recordTyped } from './handlers.mjs';
import { range } from './lists.mjs';
import { keyOf, redisNow } from './redis.mjs';
import { until } from './wait.mjs';

/** Redis's clock. `call` sends a command. */
export const timeOf = (call) => redisNow({ sendCommand: (words) => call(...words) });

export function untilPast(call, time) {
  return until(async () => (await timeOf(call)) > time, `the time ${time}`);
}

/** `count` times from `first`. */
export function steps(first, every, count) {
  return range(count).map((step) => first + step * every);
}

export async function listed(channel, id) {
  return (await channel.schedules()).find((schedule) => schedule.id === id);
}

/** Waits until `check` accepts the schedule, and returns it. */
export function untilListed(channel, id, check) {
  let schedule;
  return until(
    async () => check((schedule = await listed(channel, id))) && schedule,
    () => `${check}, for ${JSON.stringify(schedule)}`,
  );
}

/** From then on no due time counts as missed. */
export function untilServed(channel, count = 1) {
  return until(async () => (await channel.stats()).consumers.length >= count, `${count} subscribers`);
}

/** Subscribes, and returns a list that grows by `{ message, scheduledAt, messageId }` as each attempt starts. */
export function recordRuns(channels, process) {
  const runOf = (message, { scheduledAt, messageId }) => ({ message, scheduledAt, messageId });
  return recordTyped(channels, { concurrency: 100, process }, runOf);
}

export function timesOf(runs) {
  return runs.map(({ scheduledAt }) => scheduledAt).toSorted((one, other) => one - other);
}

/** Saves a test the wait for a time to become overdue. */
export function moveNextTime(call, channel, id, time) {
  return call('ZADD', keyOf(channel.name, 'schedule-times'), String(time), id);
}

/** The lease record of a subscriber that started at `since`, gave its last sign of life at `seen`, and fires nothing. */
export function recordPeer(call, channel, { since, seen }) {
  const record = { name: 'peer', lease: 30_000, format: 3, since, seen };
  return call('HSET', keyOf(channel.name, 'leases'), 'peer', JSON.stringify(record));
}
