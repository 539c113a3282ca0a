import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { messagesOf, record, untilAttempts } from '../../support/handlers.mjs';
import { untilDelayed } from '../../support/inspect.mjs';
import { range } from '../../support/lists.mjs';
import { connectQueue, openChannel, publishAll, queueError } from '../../support/queue.mjs';
import {
  enteredAt,
  keysOfDelays,
  redisForFile,
  redisNow,
  storedMessages,
  untilEmpty,
} from '../../support/redis.mjs';
import { HOUR } from '../../support/times.mjs';
import { startUserProgram } from '../../support/user-program.mjs';
import { gate, until } from '../../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;

describe('a delayed message', { concurrency: true }, () => {
  it('waits outside the stream, while others pass it', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const attempts = record(queue, channel);
    await queue.publish(channel, 'later', { delay: HOUR });
    await queue.publish(channel, 'now');
    await untilEmpty(client, channel);
    const { waiting, active, delayed } = await queue.stats(channel);
    assert.deepEqual({ waiting, active, delayed }, { waiting: 0, active: 0, delayed: 1 });
    assert.deepEqual(messagesOf(attempts), ['now']);
  });

  it('is never early, by Redis’s clock', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const attempts = record(queue, channel);
    for (const delay of range(40).map((step) => 1 + step * 7)) {
      await queue.publish(channel, { earliest: (await redisNow(client)) + delay }, { delay });
    }
    await untilAttempts(attempts, 40);
    for (const { message, context } of attempts) assert.ok(enteredAt(context) >= message.earliest);
  });

  it('arrives with the id that enqueue gave, and without `delay` in its options', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const attempts = record(queue, channel);
    const { id, duplicate } = await queue.enqueue(channel, 1, { delay: 20, maxRetries: 2, tenant: 'a' });
    await untilAttempts(attempts, 1);
    const { messageId, retried, deliveries, queueOptions } = attempts[0].context;
    assert.deepEqual([messageId, duplicate, retried, deliveries], [id, false, 0, 1]);
    assert.deepEqual(queueOptions, { maxRetries: 2, tenant: 'a' });
  });

  it('with a delay of 0 is an ordinary message', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await queue.publish(channel, 'now', { delay: 0 });
    assert.deepEqual(await storedMessages(client, channel), ['now']);
  });

  it('may have a fractional delay, as arithmetic on times gives', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await queue.publish(channel, 1, { delay: 100 / 3 });
    await untilAttempts(record(queue, channel), 1);
  });

  it('outlives its publisher, and arrives in due order when an instance subscribes', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    for (const delay of [300, 100, 200, 1]) await queue.publish(channel, delay, { delay });
    const delayed = await queue.delayed(channel);
    await queue.close();
    await until(async () => (await redisNow(client)) > delayed.at(-1).dueAt, 'all to be due');

    const attempts = record(await connectQueue(t, { url: redis.url }), channel);
    await untilAttempts(attempts, 4);
    const inDueOrder = delayed.toSorted((a, b) => a.dueAt - b.dueAt).map(({ content }) => content);
    assert.deepEqual(messagesOf(attempts), inDueOrder);
  });

  it('keeps publish order among those with one delay', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const attempts = record(queue, channel);
    await publishAll(queue, channel, range(600), { delay: 50 });
    await untilAttempts(attempts, 600);
    assert.deepEqual(messagesOf(attempts), range(600));
  });

  it('is moved once, though three instances look for it, and leaves nothing behind', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const workers = await Promise.all(range(3).map(() => connectQueue(t, { url: redis.url })));
    const shares = workers.map((worker) => record(worker, channel, { concurrency: 10 }));
    await publishAll(queue, channel, range(600), { delay: 100 });
    await untilDelayed(queue, channel, 0);
    await untilEmpty(client, channel);
    assert.deepEqual(
      messagesOf(shares.flat()).toSorted((a, b) => a - b),
      range(600),
    );
    assert.equal(new Set(shares.flat().map(({ context }) => context.messageId)).size, 600);
    assert.deepEqual(await keysOfDelays(client, channel), []);
  });

  it('is not held up by a later one that another adapter published first', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await queue.publish(channel, 'later', { delay: HOUR });
    await queue.publish(channel, 'warm-up');
    const attempts = record(await connectQueue(t, { url: redis.url }), channel);
    await untilAttempts(attempts, 1);
    await queue.publish(channel, 'sooner', { delay: 30 });
    await untilAttempts(attempts, 2);
    assert.deepEqual(messagesOf(attempts), ['warm-up', 'sooner']);
  });

  it('is moved by an instance that is busy, or whose slots are full', async (t) => {
    const { opened, open } = gate();
    for (const event of [{ idle: () => false }, { process: () => opened }]) {
      const { queue, channel } = await openChannel(t, redis);
      record(queue, channel, event);
      await queue.publish(channel, 'first');
      await queue.publish(channel, 'due', { delay: 50 });
      await untilDelayed(queue, channel, 0);
      assert.deepEqual(await storedMessages(client, channel), ['first', 'due']);
    }
    open();
  });
});

describe('the bound on delayed messages', { concurrency: true }, () => {
  for (const overflow of ['dead-letter', 'drop']) {
    it(`rejects under \`${overflow}\` too, and leaves the stream open`, async (t) => {
      const { queue, channel } = await openChannel(t, redis, { maxLen: 10, overflow });
      await publishAll(queue, channel, range(10), { delay: HOUR });
      await assert.rejects(queue.publish(channel, 10, { delay: HOUR }), queueError('QUEUE_FULL', /delayed/));
      await queue.publish(channel, 'now');
      const { waiting, delayed, dead } = await queue.stats(channel);
      assert.deepEqual({ waiting, delayed, dead }, { waiting: 1, delayed: 10, dead: 0 });
    });
  }

  it('is their own: a full stream refuses none, and loses none when they are due', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { maxLen: 150, overflow: 'reject' });
    await publishAll(queue, channel, range(150));
    await publishAll(queue, channel, range(300).slice(150), { delay: 1 });
    const attempts = record(queue, channel);
    await untilAttempts(attempts, 300);
    assert.deepEqual(messagesOf(attempts), range(300));
  });
});

describe('a process whose clock is wrong', { concurrency: true }, () => {
  for (const [name, offset] of [
    ['ahead', 24 * HOUR],
    ['behind', -24 * HOUR],
  ]) {
    it(`a day ${name} fires nothing early, and nothing late`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      const before = await redisNow(client);
      await queue.publish(channel, 'later', { delay: HOUR });
      await queue.publish(channel, 'soon', { delay: 200 });
      const program = startUserProgram(t, 'wrong-clock', [redis.url, channel, offset]);
      await program.untilPrinted('soon');
      await program.untilPrinted('own soon');

      const delayed = await queue.delayed(channel);
      const after = await redisNow(client);
      assert.deepEqual(
        delayed.map(({ content }) => content),
        ['later', 'own later'],
      );
      assert.ok(delayed.every(({ dueAt }) => dueAt >= before + HOUR && dueAt <= after + HOUR));
    });
  }
});
