import assert from 'node:assert/strict';
import { QueueError, RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { heldEntries, uniqueChannel } from './redis.mjs';
import { until } from './wait.mjs';

/** A logger that keeps its lines in `logs`, as `{ level, message }`. */
export function captureLogs() {
  const logs = [];
  const keep = (level) => (message) => void logs.push({ level, message });
  return {
    logs,
    logger: { debug: keep('debug'), info: keep('info'), warn: keep('warn'), error: keep('error') },
  };
}

/** The messages of the lines with this level that match `pattern`. */
export function logged(logs, level, pattern = /(?:)/) {
  return logs
    .filter((line) => line.level === level && pattern.test(line.message))
    .map(({ message }) => message);
}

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

/**
 * Subscribes, and returns a list that grows by `{ message, context }` as each attempt starts.
 * `event` is passed on; its `process`, if any, decides the outcome.
 */
export function record(queue, channel, event = {}) {
  const attempts = [];
  queue.subscribe(channel, {
    ...event,
    process(message, context) {
      attempts.push({ message, context });
      return event.process?.(message, context);
    },
  });
  return attempts;
}

export function messagesOf(attempts) {
  return attempts.map(({ message }) => message);
}

/** `[0, 1, …, count - 1]` */
export function range(count) {
  return Array.from({ length: count }, (_, index) => index);
}

/** Publishes in call order without awaiting each one, and resolves when all are stored. */
export async function publishAll(queue, channel, messages, options) {
  await Promise.all(messages.map((message) => queue.publish(channel, message, options)));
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

/** A connected adapter on this server, and a channel that nothing else uses. */
export async function openChannel(t, { url }, options) {
  return { queue: await connectQueue(t, { url, ...options }), channel: uniqueChannel() };
}

/** Waits until `attempts`, from `record`, has this many. */
export function untilAttempts(attempts, count) {
  return until(
    () => attempts.length >= count,
    () => `${count} attempts, of which ${attempts.length} started`,
  );
}

/** Waits until the stream has no entry and the group holds none. */
export function untilEmpty(client, channel) {
  return until(
    async () => (await client.xLen(channel)) === 0 && (await heldEntries(client, channel)).length === 0,
    `an empty stream ${channel}`,
  );
}

/** Waits for this many dead letters, and returns them. */
export function untilDead(queue, channel, count) {
  return until(async () => {
    const letters = await queue.deadLetters(channel, { limit: 1000 });
    return letters.length >= count && letters;
  }, `${count} dead letters`);
}

/** A handler whose every attempt fails. */
export function fail() {
  throw new Error('the handler failed');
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
