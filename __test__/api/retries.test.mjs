import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, messagesOf, record } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { openChannel, publishAll } from '../support/queue.mjs';
import { keyOf, redisForFile, untilEmpty } from '../support/redis.mjs';

const redis = await redisForFile();
const { client } = redis;

describe('a failed attempt', { concurrency: true }, () => {
  it('is not retried by default', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const attempts = record(queue, channel, { process: fail });
    await queue.publish(channel, 1);
    await untilDead(queue, channel, 1);
    assert.equal(attempts.length, 1);
  });

  it('is retried maxRetries times, as a new entry with the same messageId', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { id } = await queue.enqueue(channel, 1, { maxRetries: 2, tenant: 'a' });
    const attempts = record(queue, channel, { process: async () => fail() });
    await untilDead(queue, channel, 1);

    const contexts = attempts.map(({ context }) => context);
    assert.deepEqual(
      contexts.map(({ messageId, retried, deliveries }) => [messageId, retried, deliveries]),
      range(3).map((retried) => [id, retried, 1]),
    );
    assert.equal(new Set(contexts.map((context) => context.id)).size, 3);
    assert.deepEqual(contexts[2].queueOptions, { maxRetries: 2, tenant: 'a', retried: 2 });
  });

  it('goes to the tail', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await publishAll(queue, channel, ['a', 'b', 'c'], { maxRetries: 1 });
    const attempts = record(queue, channel, {
      process: (letter, { retried }) => letter === 'a' && retried === 0 && fail(),
    });
    await untilEmpty(client, channel);
    assert.deepEqual(messagesOf(attempts), ['a', 'b', 'c', 'a']);
    assert.deepEqual(await queue.deadLetters(channel), []);
  });

  it('counts on from a published `retried`', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await queue.publish(channel, 1, { retried: 4, maxRetries: 5 });
    const attempts = record(queue, channel, { process: fail });
    await untilDead(queue, channel, 1);
    assert.deepEqual(
      attempts.map(({ context }) => context.retried),
      [4, 5],
    );
  });

  it('is whatever throws or rejects, and never a returned value', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const handlers = {
      rejectsWithNothing: () => Promise.reject(),
      rejectsWithNull: () => Promise.reject(null),
      returnsFalse: () => false,
      returnsAnError: async () => new Error('only returned'),
    };
    await publishAll(queue, channel, Object.keys(handlers));
    record(queue, channel, { process: (name) => handlers[name]() });
    await untilEmpty(client, channel);
    const letters = await queue.deadLetters(channel);
    assert.deepEqual(
      letters.map(({ content }) => content),
      ['rejectsWithNothing', 'rejectsWithNull'],
    );
  });

  it('moves atomically: no observer sees a message twice or not at all', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await publishAll(queue, channel, range(20), { maxRetries: 20 });
    record(queue, channel, { concurrency: 5, process: fail });
    for (let waiting = 20; waiting > 0;) {
      const lengths = await client.multi().xLen(channel).xLen(keyOf(channel, 'deadletter')).exec();
      assert.equal(lengths[0] + lengths[1], 20);
      [waiting] = lengths;
    }
  });
});
