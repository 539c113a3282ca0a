import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue, openChannel, publishAll } from '../support/queue.mjs';
import {
  addEntry,
  commandCalls,
  GROUP,
  heldEntries,
  keyOf,
  redisForFile,
  redisForTest,
  storedMessages,
  streamEntries,
  uniqueChannel,
  untilEmpty,
} from '../support/redis.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;

describe('the stream', { concurrency: true }, () => {
  it('is the channel’s key, and an entry is content and options as JSON text', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const options = { timeout: 5000, maxRetries: 2, retried: 1, timestamp: 1234, tenant: { name: 'a' } };
    assert.equal(await queue.publish(channel, { to: 'é' }, options), undefined);
    const [{ fields }] = await streamEntries(client, channel);
    assert.deepEqual(Object.keys(fields), ['content', 'options']);
    assert.equal(fields.content, '{"to":"é"}');
    assert.deepEqual(JSON.parse(fields.options), options);
  });

  it('has the entry whose id enqueue returns', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const results = await Promise.all(range(50).map((number) => queue.enqueue(channel, number)));
    const entries = await streamEntries(client, channel);
    assert.deepEqual(
      results,
      entries.map(({ id }) => ({ id, duplicate: false })),
    );
  });

  it('stores publishes in call order, awaited or not, whatever their size and channel', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const other = uniqueChannel();
    const publishes = [];
    for (const number of range(1500)) {
      const padding = 'x'.repeat(number % 125 === 0 ? 300_000 : 0);
      publishes.push(queue.publish(number % 3 ? channel : other, { number, padding }));
      if (number % 350 === 0) await publishes[number >> 1];
    }
    await Promise.all(publishes);
    const numbers = async (key) => (await storedMessages(client, key)).map(({ number }) => number);
    assert.deepEqual(
      await numbers(channel),
      range(1500).filter((number) => number % 3),
    );
    assert.deepEqual(
      await numbers(other),
      range(1500).filter((number) => number % 3 === 0),
    );
  });

  it('may have entries with further fields, in any order', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await addEntry(client, channel, { extra: 'x', options: '{"maxRetries":4}', content: '"hello"' });
    const attempts = record(queue, channel);
    await untilAttempts(attempts, 1);
    assert.equal(attempts[0].message, 'hello');
    assert.deepEqual(attempts[0].context.queueOptions, { maxRetries: 4 });
  });

  it('keeps no history of a success', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await publishAll(queue, channel, range(100));
    const attempts = record(queue, channel, { concurrency: 7 });
    await untilEmpty(client, channel);
    assert.equal(attempts.length, 100);
    assert.equal(await client.exists(keyOf(channel, 'deadletter')), 0);
  });

  const names = [
    ['main.@scope/plugin.task', '{main.@scope/plugin.task}:deadletter'],
    ['{tenant}.mail', '{tenant}.mail::deadletter'],
    ['邮件 "a" \'b\'\n*', '{邮件 "a" \'b\'\n*}:deadletter'],
    ['__proto__', '{__proto__}:deadletter'],
  ];
  for (const [channel, key] of names) {
    it(`of ${JSON.stringify(channel)} has its dead letters in ${JSON.stringify(key)}`, async (t) => {
      const queue = await connectQueue(t, { url: redis.url });
      record(queue, channel, { process: fail });
      await queue.publish(channel, [1], { tenant: 'a' });
      await untilDead(queue, channel, 1);
      const [{ fields }] = await streamEntries(client, key);
      assert.equal(fields.content, '[1]');
      assert.equal(JSON.parse(fields.options).tenant, 'a');
    });
  }
});

describe('the group', { concurrency: true }, () => {
  it('is created with its stream by a subscription', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    record(queue, channel);
    await until(() => client.exists(channel), 'the stream');
    const groups = await client.xInfoGroups(channel);
    assert.deepEqual(
      groups.map(({ name }) => name),
      [GROUP],
    );
  });

  it('starts at id 0, so that earlier entries are delivered', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await client.xAdd(channel, '0-1', { content: '"first ever"', options: '{}' });
    const attempts = record(queue, channel);
    await untilAttempts(attempts, 1);
    assert.deepEqual(messagesOf(attempts), ['first ever']);
  });

  async function holderName(t, instanceId) {
    const { queue, channel } = await openChannel(t, redis, { instanceId });
    const { opened, open } = gate();
    await queue.publish(channel, 1);
    await untilAttempts(record(queue, channel, { process: () => opened }), 1);
    const [{ consumer }] = await heldEntries(client, channel);
    open();
    return consumer;
  }

  for (const instanceId of [0, 31, 1.5, 1e21, '007', ' web 1 ']) {
    it(`has the consumer ${JSON.stringify(String(instanceId))} for that instanceId`, async (t) => {
      assert.equal(await holderName(t, instanceId), String(instanceId));
    });
  }

  it('has a different consumer for each adapter without an instanceId', async (t) => {
    assert.notEqual(await holderName(t), await holderName(t));
  });
});

it('batches publishes, reads and acknowledgements', async (t) => {
  const server = await redisForTest(t);
  // A batch is what gathers during a round trip, so that must not depend on the machine.
  const link = await proxyForTest(t, server.url);
  link.delay(20);
  const { queue, channel } = await openChannel(t, link);
  await publishAll(queue, channel, range(2000));
  record(queue, channel, { concurrency: 100 });
  await untilEmpty(server.client, channel);
  for (const command of ['eval', 'evalsha', 'xreadgroup', 'xack', 'xdel']) {
    const calls = await commandCalls(server.client, command);
    assert.ok(calls < 400, `${calls} calls of ${command} for 2,000 messages`);
  }
});
