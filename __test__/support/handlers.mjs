// Handlers, and subscriptions that record what starts. An `event` is passed on; its `process`, if any, decides the outcome.
import { inspect } from 'node:util';
import { until } from './wait.mjs';

/** Gives the `event` to subscribe with, and a `list` that grows by `itemOf(message, context)` as each attempt starts. */
function recorder(event, itemOf) {
  const list = [];
  function process(message, context) {
    list.push(itemOf(message, context));
    return event.process?.(message, context);
  }
  return { list, event: { ...event, process } };
}

const attemptOf = (message, context) => ({ message, context });

/** Subscribes through the host's interface, and returns a list that grows by `{ message, context }`. */
export function record(queue, channel, event = {}) {
  const recording = recorder(event, attemptOf);
  queue.subscribe(channel, recording.event);
  return recording.list;
}

/** The same for a typed channel, or for several that share the list. `itemOf` chooses what the list keeps. */
export function recordTyped(channels, event = {}, itemOf = attemptOf) {
  const recording = recorder(event, itemOf);
  for (const channel of [channels].flat()) channel.subscribe(recording.event);
  return recording.list;
}

/** The same with only the messages in the list. */
export function recordStarts(channels, event) {
  return recordTyped(channels, event, (message) => message);
}

/** As `recordStarts`, once Redis knows every consumer. */
export async function subscribeAll(channels, process) {
  const starts = recordStarts(channels, { process });
  await until(async () => (await channels[0].stats()).consumers.length === channels.length, 'every consumer');
  return starts;
}

/** Waits until one of these lists has this many. */
export function untilAttempts(list, count) {
  const latest = () => inspect(list.slice(-20), { depth: 1, maxStringLength: 100 });
  return until(
    () => list.length >= count,
    () => `${count} attempts, of which ${list.length} started. The latest: ${latest()}`,
  );
}

export function messagesOf(attempts) {
  return attempts.map(({ message }) => message);
}

/** The names in a list that `record` keeps. */
export const namesOf = (attempts) => attempts.map(({ message }) => message.name);

/** A handler whose every attempt fails. */
export function fail() {
  throw new Error('the handler failed');
}

/** A handler that never ends. */
export const never = () => new Promise(() => {});
