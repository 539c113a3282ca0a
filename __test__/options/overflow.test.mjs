import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, never, record, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { connectQueue, openChannel, publishAll, queueError } from '../support/queue.mjs';
import { keyOf, redisForFile, storedMessages, untilEmpty } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;
const deadMessages = (channel) => storedMessages(client, keyOf(channel, 'deadletter'));

/** The bound is kept to within 10% or 100 entries. */
function assertNear(length, maxLen) {
  assert.ok(Math.abs(length - maxLen) <= Math.max(maxLen / 10, 100), `${length} entries for ${maxLen}`);
}

/** Publishes `0 … count - 1`, and gives the ones that were accepted. Every other must be QUEUE_FULL. */
async function offer(queue, channel, count) {
  const results = await Promise.allSettled(range(count).map((number) => queue.publish(channel, number)));
  for (const { reason } of results) if (reason) queueError('QUEUE_FULL', channel)(reason);
  return range(count).filter((number) => results[number].status === 'fulfilled');
}

describe('a full stream', { concurrency: true }, () => {
  it('with `dead-letter` moves its oldest entries to the dead letters', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { maxLen: 200, overflow: 'dead-letter' });
    const { id } = await queue.enqueue(channel, 'oldest');
    await publishAll(queue, channel, range(1000));
    const waiting = await storedMessages(client, channel);
    assertNear(waiting.length, 200);
    assert.deepEqual([...(await deadMessages(channel)), ...waiting], ['oldest', ...range(1000)]);
    const [{ reason, messageId }] = await queue.deadLetters(channel);
    assert.deepEqual([reason, messageId], ['overflow', id]);
  });

  it('by default refuses, logs and counts the newest, until there is room again', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { maxLen: 200 });
    const accepted = await offer(queue, channel, 1000);
    assertNear(accepted.length, 200);
    assert.deepEqual(await storedMessages(client, channel), range(accepted.length));
    assert.deepEqual(await deadMessages(channel), []);
    const counter = new RegExp(`publish_rejected_total{channel="${channel}"} ${1000 - accepted.length}\n`);
    assert.match(await queue.metrics(), counter);
    await until(() => queue.logs.some(({ message }) => /full/i.test(message)), 'a log line');

    record(queue, channel);
    await untilEmpty(client, channel);
    await queue.publish(channel, 'fits');
  });

  it('with `drop` deletes and counts the oldest', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { maxLen: 200, overflow: 'drop' });
    await publishAll(queue, channel, range(1000));
    const waiting = await storedMessages(client, channel);
    assertNear(waiting.length, 200);
    assert.deepEqual(waiting, range(1000).slice(-waiting.length));
    assert.deepEqual(await deadMessages(channel), []);
    assert.match(
      await queue.metrics(),
      new RegExp(`dropped_total{channel="${channel}"} ${1000 - waiting.length}\n`),
    );
  });

  for (const overflow of ['dead-letter', 'reject', 'drop']) {
    it(`with \`${overflow}\` loses nothing to retries and releases`, async (t) => {
      const { queue: producer, channel } = await openChannel(t, redis);
      await publishAll(producer, channel, range(500), { maxRetries: 1 });
      const worker = await connectQueue(t, { url: redis.url, maxLen: 10, overflow });
      const stuck = record(worker, channel, { concurrency: 50, process: never });
      await untilAttempts(stuck, 50);
      await worker.close({ timeout: 0 });
      worker.unsubscribe(channel);

      const attempts = record(worker, channel, { process: (_, { retried }) => retried === 0 && fail() });
      await worker.connect();
      await untilEmpty(client, channel);
      assert.equal(attempts.length, 1000);
      assert.deepEqual(await deadMessages(channel), []);
    });
  }
});
