import { assertAllExpires } from './channel.mjs';
import { connectQueue } from './queue.mjs';
import { uniqueChannel } from './redis.mjs';
import { until } from './wait.mjs';

export const HOUR = 3_600_000;

/** One channel, through as many adapters. */
export async function openChannels(t, { url }, count = 1, options = {}) {
  const name = uniqueChannel();
  const queues = await Promise.all(Array.from({ length: count }, () => connectQueue(t, { url, ...options })));
  return queues.map((queue) => Object.assign(queue.channel(name), { queue }));
}

/** Subscribes all, and returns the messages in the order in which they start. */
export function recordStarts(channels, { concurrency = 1, process } = {}) {
  const starts = [];
  for (const channel of channels) {
    channel.subscribe({
      concurrency,
      process(message, context) {
        starts.push(message);
        return process?.(message, context);
      },
    });
  }
  return starts;
}

export function untilStarts(starts, count) {
  return until(
    () => starts.length >= count,
    () => `${count} starts, after ${JSON.stringify(starts.slice(-20))}`,
  );
}

/** Takes messages such as 'a1', whose first letter is the group. */
export function publishGrouped(channel, messages, options) {
  return Promise.all(messages.map((message) => channel.publish(message, { ...options, group: message[0] })));
}

/** Sends a command to the channel's server. `server` is from `serverForFile`. */
export async function callFor(server, { name }, ...command) {
  return (await server.nodeOf(name)).call(...command);
}

/** Waits until Redis has nothing left of the channel's messages and groups, but what has its time to go. */
export async function untilPlain(server, channel) {
  const mayStay = /:queue-(format|era|era-changes|receipts|outcomes|names|expiries)$/;
  let keys;
  await until(
    async () => {
      keys = await callFor(server, channel, 'KEYS', `*${channel.name}*:queue-*`);
      return keys.every((key) => mayStay.test(key));
    },
    () => `the keys of its groups to go, of ${keys}`,
  );
  await assertAllExpires(await server.nodeOf(channel.name), channel);
}

/** As `recordStarts`, once Redis knows every consumer. */
export async function subscribeAll(channels, process) {
  const starts = recordStarts(channels, { process });
  await until(async () => (await channels[0].stats()).consumers.length === channels.length, 'every consumer');
  return starts;
}
