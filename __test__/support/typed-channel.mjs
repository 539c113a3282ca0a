import { connectQueue } from './queue.mjs';
import { uniqueChannel } from './redis.mjs';

export const HOUR = 3_600_000;

/** A connected adapter, and a typed channel with these options that nothing else uses. */
export async function openTyped(t, { url }, options, adapterOptions) {
  const queue = await connectQueue(t, { url, ...adapterOptions });
  return { queue, channel: queue.channel(uniqueChannel(), options) };
}

/** As `record` of the host's interface: a list that grows by `{ message, context }` as each attempt starts. */
export function recordTyped(channel, event = {}) {
  const attempts = [];
  channel.subscribe({
    ...event,
    process(message, context) {
      attempts.push({ message, context });
      return event.process?.(message, context);
    },
  });
  return attempts;
}
