import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { fail, messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { connectQueue, openChannel, publishAll } from '../support/queue.mjs';
import { blockedReaders, heldEntries, redisForFile, redisForTest, untilEmpty } from '../support/redis.mjs';
import { ReferenceAdapter } from '../support/reference.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;

async function connectOriginal(t, { url }) {
  const original = new ReferenceAdapter({ url, instanceId: 'original' });
  await original.connect();
  t.after(() => original.close());
  return original;
}

/** Lets the instances share 300 messages, checks that each ran once, and gives each instance's count. */
async function share(server, instances, producers) {
  const shares = instances.map((instance) =>
    record(instance, 'shared', { concurrency: 2, process: () => sleep(5) }),
  );
  await until(async () => (await blockedReaders(server.client)) === instances.length, 'every reader');
  await Promise.all(
    range(300).map((number) => producers[number % producers.length].publish('shared', number)),
  );
  await untilEmpty(server.client, 'shared');
  assert.deepEqual(
    messagesOf(shares.flat()).toSorted((a, b) => a - b),
    range(300),
  );
  return shares.map(({ length }) => length);
}

it('three instances share a channel fairly, with no repeats', async (t) => {
  const server = await redisForTest(t);
  const instances = await Promise.all(
    range(3).map((instanceId) => connectQueue(t, { url: server.url, instanceId })),
  );
  const counts = await share(server, instances, instances);
  assert.ok(Math.min(...counts) >= 50, `shares: ${counts}`);
});

describe('a fleet with the original', { concurrency: true }, () => {
  it('shares a channel that both publish to, with no repeats', async (t) => {
    const server = await redisForTest(t);
    const instances = [await connectQueue(t, { url: server.url }), await connectOriginal(t, server)];
    const counts = await share(server, instances, instances);
    assert.ok(Math.min(...counts) > 0, `shares: ${counts}`);
  });

  for (const direction of ['to the original', 'from the original']) {
    async function bothEnds(t) {
      const { queue, channel } = await openChannel(t, redis);
      const ends = [queue, await connectOriginal(t, redis)];
      const [from, to] = direction === 'to the original' ? ends : ends.toReversed();
      return { from, to, channel };
    }

    it(`passes messages and their options ${direction}`, async (t) => {
      const { from, to, channel } = await bothEnds(t);
      const messages = [{ executionId: 7 }, [], 'é', null];
      const options = { timeout: 9000, maxRetries: 1, timestamp: 5 };
      await publishAll(from, channel, messages, options);
      await from.publish(channel, 'no options');
      const attempts = record(to, channel);
      await untilEmpty(client, channel);
      assert.deepEqual(messagesOf(attempts), [...messages, 'no options']);
      assert.deepEqual(attempts[0].context.queueOptions, options);
    });

    it(`passes a retry ${direction}`, async (t) => {
      const { from, to, channel } = await bothEnds(t);
      await from.publish(channel, 'twice', { maxRetries: 1 });
      const first = record(from, channel, { idle: () => first.length === 0, process: fail });
      await untilAttempts(first, 1);
      const second = record(to, channel);
      await untilEmpty(client, channel);
      assert.deepEqual(
        second.map(({ message, context }) => [message, context.retried]),
        [['twice', 1]],
      );
    });
  }

  it('leaves the original’s long job alone, though it renews nothing', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { lease: 1000 });
    const { opened, open } = gate();
    t.after(open);
    await queue.publish(channel, 'long');
    await untilAttempts(record(await connectOriginal(t, redis), channel, { process: () => opened }), 1);
    const ours = record(queue, channel);
    const held = await until(async () => {
      const [entry] = await heldEntries(client, channel);
      return (!entry || entry.idleMs > 2500) && { entry };
    }, 'more than two leases');
    assert.deepEqual([held.entry?.consumer, ours.length], ['original', 0]);
  });
});
