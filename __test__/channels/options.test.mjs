import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { messagesOf, record, recordTyped, untilAttempts } from '../support/handlers.mjs';
import { briefStatus } from '../support/inspect.mjs';
import { logged } from '../support/logs.mjs';
import { createQueue, openTyped, queueError } from '../support/queue.mjs';
import { redisForFile, streamEntries, uniqueChannel } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { aborted } from '../support/wait.mjs';

const redis = await redisForFile();
const backoff = { type: 'fixed', delay: 5 };

async function storedOptions(channel) {
  return (await streamEntries(redis.client, channel.name)).map(({ fields }) => JSON.parse(fields.options));
}

describe('the options of a typed channel', { concurrency: true }, () => {
  it('need no connection, though its calls do', async (t) => {
    const queue = createQueue(t, { url: redis.url });
    const channel = queue.channel(uniqueChannel(), { keep: HOUR });
    channel.subscribe({ process: (number) => number + 1 });
    await assert.rejects(channel.publish(1), queueError('NOT_CONNECTED'));
    await assert.rejects(channel.stats(), queueError('NOT_CONNECTED'));
    await queue.connect();
    assert.equal(await channel.result((await channel.publish(1)).id), 2);
  });

  it('are defaults, which a publish overrides one by one', async (t) => {
    const defaults = { maxRetries: 3, timeout: 500, backoff };
    const given = structuredClone(defaults);
    const { channel } = await openTyped(t, redis, given);
    given.backoff.delay = 9;
    await channel.publish(1);
    await channel.publish(2, { maxRetries: 0, timeout: undefined });
    await channel.publish(3, {});
    assert.deepEqual(await storedOptions(channel), [defaults, { ...defaults, maxRetries: 0 }, defaults]);
  });

  it('keep no outcome for a publish with keep: 0', async (t) => {
    const { channel } = await openTyped(t, redis, { keep: HOUR });
    const [kept, dropped] = await Promise.all([channel.publish(1), channel.publish(2, { keep: 0 })]);
    await assert.rejects(channel.result(dropped.id), queueError('NOT_FOUND', 'keep'));
    recordTyped(channel);
    await channel.settled();
    assert.equal(await channel.result(kept.id), undefined);
    assert.equal(await channel.status(dropped.id), null);
  });

  it('put data in queueOptions, and nothing that steers the publish', async (t) => {
    const { channel } = await openTyped(t, redis, { keep: HOUR, maxRetries: 2 });
    const data = { tenant: 'acme', id: 7, delay: HOUR };
    const attempts = recordTyped(channel);
    await channel.publish(1, { data, id: 'own', delay: 1, dedupe: { key: 'a', ttl: HOUR } });
    await untilAttempts(attempts, 1);
    await channel.publish(2, { debounce: { key: 'b', wait: 1 } });
    await untilAttempts(attempts, 2);
    const [first, second] = attempts.map(({ context }) => context);
    assert.deepEqual(
      [first.queueOptions, second.queueOptions],
      [{ ...data, maxRetries: 2 }, { maxRetries: 2 }],
    );
    assert.deepEqual([first.channel, first.messageId], [channel.name, 'own']);
  });

  it('store timeout: 0 as the longest time that any adapter takes, and never abort for it', async (t) => {
    const { queue, channel } = await openTyped(t, redis, { timeout: 0 });
    await channel.publish('default');
    await queue.publish(channel.name, "the host's", { timeout: 0 });
    await channel.publish('short', { timeout: 20 });
    const timeouts = (await storedOptions(channel)).map(({ timeout }) => timeout);
    assert.deepEqual(timeouts, [2 ** 31 - 1, 2 ** 31 - 1, 20]);
    const attempts = recordTyped(channel, { process: (_, { signal }) => signal.aborted });
    await untilAttempts(attempts, 3);
    await aborted(attempts[2].context.signal);
    assert.deepEqual(
      attempts.map(({ context }) => context.signal.aborted),
      [false, false, true],
    );
  });

  it("take any text as an id, and never mistake it for another message's", async (t) => {
    const { channel } = await openTyped(t, redis, { keep: HOUR });
    const generated = (await channel.publish('generated')).id;
    const texts = [generated, 'a b\n{c}\0', '=', '!full', '-', '队列', 'é'.repeat(512)];
    const published = await Promise.all(texts.map((id) => channel.publish(id, { id })));
    assert.ok(published.every(({ duplicate }) => !duplicate));
    channel.subscribe({ process: (text) => text });
    assert.deepEqual(await Promise.all(published.map(({ id }) => channel.result(id))), texts);
    assert.equal(await channel.result(generated), 'generated');
  });
});

describe("the host's interface", { concurrency: true }, () => {
  it('stores the options of others as data, and warns once of each with what to write', async (t) => {
    const { queue, channel } = await openTyped(t, redis);
    const options = {
      attempts: 3,
      jobId: 'a',
      id: 'b',
      keep: HOUR,
      maxRetrys: 2,
      lifo: true,
      tenant: 'acme',
    };
    await queue.publish(channel.name, 1, options);
    await queue.publish(channel.name, 2, options);
    await queue.publish(uniqueChannel(), 3, options);
    assert.deepEqual(await storedOptions(channel), [options, options]);

    const expected = [
      /attempts .*write maxRetries, which leaves out the first attempt/,
      /jobId .*channel\(name\)\.publish\(message, \{ id \}\)/,
      / id .*\{ id \}/,
      /keep .*\{ keep \}/,
      /maxRetrys .*write maxRetries/,
      /lifo .*no such option/,
    ];
    const warnings = logged(queue.logs, 'warn');
    assert.equal(warnings.length, expected.length, warnings.join('\n'));
    expected.forEach((pattern, at) => assert.match(warnings[at], pattern));
  });

  for (const kind of ['host', 'typed']) {
    it(`shares a channel with the typed one: a ${kind} subscriber runs and keeps the messages of both`, async (t) => {
      const { queue, channel } = await openTyped(t, redis, { keep: HOUR });
      const [plain, kept, cancelled] = await Promise.all([
        queue.enqueue(channel.name, 1),
        channel.publish(2),
        queue.enqueue(channel.name, 3),
        queue.publish(channel.name, 4),
      ]);
      assert.equal((await channel.status(plain.id)).state, 'waiting');
      assert.equal(await channel.cancel(cancelled.id), 'removed');
      const process = (number, { progress }) => (progress('half'), number * 10);
      const attempts =
        kind === 'host' ? record(queue, channel.name, { process }) : recordTyped(channel, { process });
      await channel.settled();
      assert.deepEqual(messagesOf(attempts), [1, 2, 4]);
      assert.deepEqual(await briefStatus(channel, kept.id), {
        state: 'done',
        retried: 0,
        progress: 'half',
        result: 20,
      });
    });
  }
});
