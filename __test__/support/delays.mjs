import { keyOf } from './redis.mjs';
import { until } from './wait.mjs';

/** A delay that no test outlasts. */
export const HOUR = 3_600_000;

/** When an attempt's entry was added to the stream, by Redis's clock. */
export function enteredAt({ id }) {
  return Number(id.split('-')[0]);
}

/** Those that exist of the keys that hold delayed messages. */
export async function keysOfDelays(client, channel) {
  return (await client.keys(keyOf(channel, 'queue-*'))).filter((key) => /-(due|bodies)$/.test(key));
}

/** Waits for this many delayed messages, and returns them. */
export function untilDelayed(queue, channel, count) {
  return until(async () => {
    const delayed = await queue.delayed(channel, { limit: 1000 });
    return delayed.length === count && delayed;
  }, `${count} delayed messages`);
}
