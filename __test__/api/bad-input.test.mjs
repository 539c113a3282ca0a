import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { logged } from '../support/logs.mjs';
import { createQueue, openChannel, queueError } from '../support/queue.mjs';
import { keysOfChannel, redisForFile, storedMessages, uniqueChannel } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;
const MIB = 1024 * 1024;

function circular() {
  const value = {};
  value.self = value;
  return value;
}

describe('a publish', { concurrency: true }, () => {
  const messages = [
    ['undefined', undefined, /undefined/],
    ['a function', () => {}, /function/],
    ['a symbol', Symbol('message'), /symbol/],
    ['a BigInt', { count: 1n }, /BigInt/],
    ['a cycle', circular(), process.versions.bun ? /cyclic/ : /circular/],
    ['a toJSON that throws', { toJSON: () => assert.fail('no JSON today') }, /no JSON today/],
  ];
  for (const [name, message, cause] of messages) {
    it(`of ${name} is refused and logged, and stores nothing`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      await assert.rejects(queue.publish(channel, message), queueError('INVALID_MESSAGE', cause));
      assert.deepEqual(await keysOfChannel(client, channel), []);
      await until(() => queue.logs.some((line) => line.message.includes(channel)), 'a log line');
    });
  }

  const options = [
    [{ timeout: -1 }, 'timeout'],
    [{ timeout: NaN }, 'timeout'],
    [{ timeout: 'soon' }, 'timeout'],
    [{ maxRetries: -1 }, 'maxRetries'],
    [{ maxRetries: NaN }, 'maxRetries'],
    [{ maxRetries: {} }, 'maxRetries'],
    [{ retried: -1 }, 'retried'],
    [{ tenant: 1n }, 'options'],
    [circular(), 'options'],
    ['fast', 'options'],
    [[], 'options'],
  ];
  for (const [value, name] of options) {
    it(`with the options ${inspect(value)} is refused by name, and stores nothing`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      await assert.rejects(queue.publish(channel, 1, value), queueError('INVALID_OPTION', name));
      assert.deepEqual(await keysOfChannel(client, channel), []);
    });
  }

  it('takes an option that is undefined for one that is missing', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const names = ['timeout', 'maxRetries', 'retried', 'delay', 'dedupe', 'backoff'];
    await queue.publish(channel, 1, Object.fromEntries(names.map((name) => [name, undefined])));
    assert.deepEqual(await storedMessages(client, channel), [1]);
  });

  it('is limited to maxMessageSize, in bytes', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { maxMessageSize: 1000 });
    await queue.publish(channel, 'x'.repeat(900));
    await assert.rejects(
      queue.publish(channel, '€'.repeat(400)),
      queueError('MESSAGE_TOO_LARGE', 'maxMessageSize', /1,?000/),
    );
    await assert.rejects(
      queue.publish(channel, 1, { note: 'x'.repeat(100_000) }),
      queueError('MESSAGE_TOO_LARGE'),
    );
    assert.equal(await client.xLen(channel), 1);
  });

  it('is limited to 16 MiB by default', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await assert.rejects(queue.publish(channel, 'x'.repeat(16 * MIB)), queueError('MESSAGE_TOO_LARGE'));
    await queue.publish(channel, 'x'.repeat(16 * MIB - 100));
    const attempts = record(queue, channel);
    await untilAttempts(attempts, 1);
    assert.equal(attempts[0].message.length, 16 * MIB - 100);
  });

  it('is refused before connect and after close', async (t) => {
    const channel = uniqueChannel();
    const queue = createQueue(t, { url: redis.url });
    await assert.rejects(queue.publish(channel, 1), queueError('NOT_CONNECTED', /connect/));
    await queue.connect();
    await queue.close();
    await assert.rejects(queue.enqueue(channel, 2), queueError('NOT_CONNECTED'));
    assert.deepEqual(await keysOfChannel(client, channel), []);
  });

  it('that is refused does not take its neighbours in the batch with it', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { maxMessageSize: 100 });
    const taken = uniqueChannel();
    await client.set(taken, 'a string');
    const results = await Promise.allSettled([
      queue.publish(channel, 1),
      queue.publish(taken, 2),
      queue.publish(channel, 3n),
      queue.publish(channel, 'x'.repeat(200)),
      queue.publish(channel, 5, { maxRetries: -1 }),
      queue.publish(channel, 6),
    ]);
    assert.deepEqual(
      results.map(({ reason }) => reason?.code),
      [undefined, 'WRONG_TYPE', 'INVALID_MESSAGE', 'MESSAGE_TOO_LARGE', 'INVALID_OPTION', undefined],
    );
    assert.deepEqual(await storedMessages(client, channel), [1, 6]);
  });
});

describe('a key that is not a stream', { concurrency: true }, () => {
  for (const options of [{}, { delay: 60_000 }, { dedupe: { key: 'a', ttl: 60_000 } }]) {
    it(`refuses a publish with ${inspect(options)}, and stays as it was`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      await client.set(channel, 'precious');
      await assert.rejects(queue.publish(channel, 1, options), queueError('WRONG_TYPE', channel));
      assert.equal(await client.get(channel), 'precious');
      assert.deepEqual(await keysOfChannel(client, channel), [channel]);
    });
  }

  it('is logged by a subscription, which starts once the key is gone', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await client.set(channel, 'in the way');
    const attempts = record(queue, channel);
    const complaints = () =>
      ['warn', 'error'].flatMap((level) => logged(queue.logs, level, new RegExp(channel)));
    await until(() => complaints().length > 0, 'a log line that names the channel');
    await client.del(channel);
    await queue.publish(channel, 'through');
    await untilAttempts(attempts, 1);
    assert.deepEqual(messagesOf(attempts), ['through']);
  });
});

describe('arguments', { concurrency: true }, () => {
  const process = () => {};

  for (const channel of ['', undefined, null, 5, {}, 'lone \ud800']) {
    it(`the channel ${inspect(channel)} is refused everywhere`, async (t) => {
      const { queue } = await openChannel(t, redis);
      const refusal = queueError('INVALID_ARGUMENT', 'channel');
      assert.throws(() => queue.subscribe(channel, { process }), refusal);
      await assert.rejects(queue.publish(channel, 1), refusal);
      for (const method of ['deadLetters', 'delayed']) {
        await assert.rejects(queue[method](channel), refusal, method);
      }
      for (const method of ['replay', 'purge', 'runDelayed', 'removeDelayed']) {
        await assert.rejects(queue[method](channel, { all: true }), refusal, method);
      }
    });
  }

  const events = [
    [undefined, 'process'],
    [process, 'process'],
    [{ process: 'run' }, 'process'],
    [{ process, idle: true }, 'idle'],
    ...[-1, 1.5, NaN, '2'].map((concurrency) => [{ process, concurrency }, 'concurrency']),
    ...[-1, NaN, Infinity, 'soon'].map((interval) => [{ process, interval }, 'interval']),
  ];
  for (const [event, name] of events) {
    it(`the event ${inspect(event)} is refused by name, and leaves the channel free`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      const code = ['process', 'idle'].includes(name) ? 'INVALID_ARGUMENT' : 'INVALID_OPTION';
      assert.throws(() => queue.subscribe(channel, event), queueError(code, name));
      await queue.publish(channel, 1);
      await untilAttempts(record(queue, channel), 1);
    });
  }

  for (const timeout of [-1, NaN, 'soon']) {
    it(`close refuses the timeout ${timeout}, and stays connected`, async (t) => {
      const { queue } = await openChannel(t, redis);
      await assert.rejects(queue.close({ timeout }), queueError('INVALID_OPTION', 'timeout'));
      assert.equal(queue.isConnected(), true);
    });
  }
});
