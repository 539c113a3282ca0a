// Reads what a channel shows, and waits until it shows what a test expects.
import { until } from './wait.mjs';

export async function untilStats(queue, channel, expected) {
  let stats;
  const matches = async () => {
    stats = await queue.stats(channel);
    return Object.entries(expected).every(([name, value]) => stats[name] === value) && stats;
  };
  return until(matches, () => `${JSON.stringify(expected)}, but the stats are ${JSON.stringify(stats)}`);
}

export function countsOf({ waiting, active, delayed, dead }) {
  return { waiting, active, delayed, dead };
}

/** Waits for this many dead letters, and returns them. */
export function untilDead(queue, channel, count) {
  return until(async () => {
    const letters = await queue.deadLetters(channel, { limit: 1000 });
    return letters.length >= count && letters;
  }, `${count} dead letters`);
}

/** Waits for this many delayed messages, and returns them. */
export function untilDelayed(queue, channel, count) {
  return until(async () => {
    const delayed = await queue.delayed(channel, { limit: 1000 });
    return delayed.length === count && delayed;
  }, `${count} delayed messages`);
}

/** Waits until nothing is waiting, delayed or active. */
export function untilNoMessages(queue, channel) {
  let seen;
  return until(
    async () => {
      seen = await queue.stats(channel).catch((error) => {
        if (error.code !== 'UNAVAILABLE') throw error;
        return { error: error.message };
      });
      return seen.waiting + seen.active + seen.delayed === 0;
    },
    () => `${channel} is empty, but it has ${JSON.stringify(seen)}`,
    { timeout: 40_000, interval: 25 },
  );
}

/** A status without its key, times and attempts, which have tests of their own. */
export async function briefStatus(channel, id) {
  const status = await channel.status(id);
  for (const name of ['key', 'publishedAt', 'endedAt', 'attempts']) delete status?.[name];
  return status;
}

/** Waits until the status has all that `expected` has, and returns it. */
export function untilStatus(channel, id, expected) {
  let status;
  const matches = ([key, value]) => JSON.stringify(status?.[key]) === JSON.stringify(value);
  return until(
    async () => {
      status = await channel.status(id);
      return Object.entries(expected).every(matches) && status;
    },
    () => `the status ${JSON.stringify(expected)}, which is ${JSON.stringify(status)}`,
  );
}

/** Resolves once the waiter has looked at its message, which shows by a progress value. */
export async function follow(channel, id) {
  let result;
  await new Promise((onProgress, reject) => {
    result = channel.result(id, { onProgress });
    result.catch(reject);
  });
  return { result };
}
