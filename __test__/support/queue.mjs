// Adapters and channels that close after the test.
import assert from 'node:assert/strict';
import { QueueError, RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { captureLogs } from './logs.mjs';
import { uniqueChannel } from './redis.mjs';

/** An adapter that is not connected yet, with its log lines in `queue.logs`. It closes after the test. */
export function createQueue(t, options) {
  const { logs, logger } = captureLogs();
  const queue = new RedisQueueAdapter({ logger, ...options });
  // The timeout ends a test that failed while a handler was held back.
  t.after(() => queue.close({ timeout: 100 }));
  return Object.assign(queue, { logs });
}

/** The same, connected. */
export async function connectQueue(t, options) {
  const queue = createQueue(t, options);
  await queue.connect();
  return queue;
}

/** A connected adapter on this server, and a channel that nothing else uses. */
export async function openChannel(t, { url }, options) {
  return { queue: await connectQueue(t, { url, ...options }), channel: uniqueChannel() };
}

/** A connected adapter, and a typed channel with these options that nothing else uses. */
export async function openTyped(t, { url }, options, adapterOptions) {
  const queue = await connectQueue(t, { url, ...adapterOptions });
  return { queue, channel: queue.channel(uniqueChannel(), options) };
}

/** One channel, through as many adapters. */
export async function openChannels(t, { url }, count = 1, options = {}) {
  const name = uniqueChannel();
  const queues = await Promise.all(Array.from({ length: count }, () => connectQueue(t, { url, ...options })));
  return queues.map((queue) => Object.assign(queue.channel(name), { queue }));
}

/** Publishes in call order without awaiting each one, and resolves when all are stored. */
export async function publishAll(queue, channel, messages, options) {
  await Promise.all(messages.map((message) => queue.publish(channel, message, options)));
}

/** Takes messages such as 'a1', whose first letter is the group. */
export function publishGrouped(channel, messages, options) {
  return Promise.all(messages.map((message) => channel.publish(message, { ...options, group: message[0] })));
}

/** For `assert.throws` and `assert.rejects`: a `QueueError` with this code, whose message matches every pattern. */
export function queueError(code, ...patterns) {
  return (error) => {
    assert.ok(error instanceof QueueError, `not a QueueError: ${error?.stack ?? error}`);
    assert.equal(error.code, code, `${error.code} in place of ${code}: ${error.message}`);
    for (const pattern of patterns) {
      if (typeof pattern !== 'string') assert.match(error.message, pattern);
      else assert.ok(error.message.includes(pattern), `"${pattern}" is missing from: ${error.message}`);
    }
    return true;
  };
}

/** Runs `action` at once with these environment variables, and puts the old values back. */
export function withVariables(variables, action) {
  const before = Object.keys(variables).map((name) => [name, process.env[name]]);
  Object.assign(process.env, variables);
  try {
    return action();
  } finally {
    for (const [name, value] of before) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  }
}
