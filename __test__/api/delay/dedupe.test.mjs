import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { record, untilAttempts } from '../../support/handlers.mjs';
import { range } from '../../support/lists.mjs';
import { connectQueue, openChannel, queueError } from '../../support/queue.mjs';
import { keyOf, redisForFile, storedMessages, uniqueChannel, untilEmpty } from '../../support/redis.mjs';
import { HOUR } from '../../support/times.mjs';
import { until } from '../../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;
const once = (key, ttl = HOUR) => ({ dedupe: { key, ttl } });

describe('dedupe', { concurrency: true }, () => {
  it('stores the first message, and reports its id for a duplicate', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const first = await queue.enqueue(channel, 'first', once('a'));
    assert.equal(first.duplicate, false);
    assert.deepEqual(await queue.enqueue(channel, 'second', once('a')), { id: first.id, duplicate: true });
    assert.equal(await queue.publish(channel, 'third', once('a')), undefined);
    assert.deepEqual(await storedMessages(client, channel), ['first']);
  });

  it('is atomic within a batch and across instances', async (t) => {
    const channel = uniqueChannel();
    const queues = await Promise.all(range(3).map(() => connectQueue(t, { url: redis.url })));
    const rounds = await Promise.all(
      range(60).map((key) =>
        Promise.all([...queues, ...queues].map((queue) => queue.enqueue(channel, key, once(`${key}`)))),
      ),
    );
    for (const results of rounds) {
      assert.equal(results.filter(({ duplicate }) => !duplicate).length, 1);
      assert.equal(new Set(results.map(({ id }) => id)).size, 1);
    }
    assert.equal(await client.xLen(channel), 60);
  });

  it('keeps keys and channels apart, whatever their text', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const keys = ['a', 'A', 'a ', '{a}', 'a:b', '邮件', 'a\0', '*'];
    for (const target of [channel, `${channel}:a`, `{${channel}}`]) {
      await Promise.all(keys.map((key) => queue.publish(target, key, once(key))));
      assert.deepEqual(await storedMessages(client, target), keys);
    }
  });

  it('lasts after the message is done, and stays out of its options', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const attempts = record(queue, channel);
    const { id } = await queue.enqueue(channel, 1, { ...once('a'), maxRetries: 1 });
    await untilEmpty(client, channel);
    assert.deepEqual(await queue.enqueue(channel, 2, once('a')), { id, duplicate: true });

    const { queueOptions } = attempts[0].context;
    assert.deepEqual(queueOptions, { maxRetries: 1 });
    await queue.publish(channel, 'again, as the host’s plugins do', queueOptions);
    await untilAttempts(attempts, 2);
  });

  it('ends after the first ttl, which duplicates do not prolong, and leaves no key', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await queue.publish(channel, 'first', once('a', 300));
    await until(
      async () => !(await queue.enqueue(channel, 'second', once('a', 300))).duplicate,
      'the expiry',
    );
    assert.deepEqual(await storedMessages(client, channel), ['first', 'second']);
    assert.equal(await client.zCard(keyOf(channel, 'queue-names')), 1);
    record(queue, channel);
    await until(async () => (await client.exists(keyOf(channel, 'queue-names'))) === 0, 'no key');
  });

  it('covers delayed and immediate publishes alike', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const delayed = await queue.enqueue(channel, 1, { ...once('a'), delay: HOUR });
    const immediate = await queue.enqueue(channel, 2, once('b'));
    assert.deepEqual(await queue.enqueue(channel, 3, once('a')), { ...delayed, duplicate: true });
    assert.deepEqual(await queue.enqueue(channel, 4, { ...once('b'), delay: 1 }), {
      ...immediate,
      duplicate: true,
    });
    const stats = await queue.stats(channel);
    assert.deepEqual([stats.waiting, stats.delayed], [1, 1]);
  });

  for (const [name, delay] of [
    ['stream', 0],
    ['set of delayed messages', HOUR],
  ]) {
    it(`does not use up the key of a publish that a full ${name} refused`, async (t) => {
      const { queue, channel } = await openChannel(t, redis, { maxLen: 1, overflow: 'reject' });
      const { id } = await queue.enqueue(channel, 'fills it', { ...once('a'), delay });
      await assert.rejects(
        queue.enqueue(channel, 'refused', { ...once('b'), delay }),
        queueError('QUEUE_FULL'),
      );
      assert.deepEqual(await queue.enqueue(channel, 'needs no room', { ...once('a'), delay }), {
        id,
        duplicate: true,
      });

      await (delay ? queue.removeDelayed(channel, { all: true }) : client.xDel(channel, id));
      assert.equal((await queue.enqueue(channel, 'fits', { ...once('b'), delay })).duplicate, false);
    });
  }

  it('makes no room in a full stream for a duplicate', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { maxLen: 1, overflow: 'drop' });
    await queue.publish(channel, 'kept', once('a'));
    await Promise.all(range(300).map((number) => queue.publish(channel, number, once('a'))));
    assert.deepEqual(await storedMessages(client, channel), ['kept']);
  });
});
