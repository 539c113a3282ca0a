import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, record } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { logged } from '../support/logs.mjs';
import { assertNeighboursApart } from '../support/prefixes.mjs';
import { connectQueue, createQueue, queueError, withVariables } from '../support/queue.mjs';
import { connectClient, redisForTest } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

const prefix = 'staging:';

describe('a prefix', { concurrency: true }, () => {
  it('keeps apart adapters whose prefixes and channels begin alike', async (t) => {
    await assertNeighboursApart(t, (await redisForTest(t)).url);
  });

  it('goes before every key and topic, and before no name that a user sees', async (t) => {
    const { url, client } = await redisForTest(t);
    const notices = [];
    await (await connectClient(t, url)).pSubscribe('*', (text, topic) => notices.push({ text, topic }));
    const queue = await connectQueue(t, { url, prefix });
    const channel = queue.channel('jobs', { keep: HOUR });
    const attempts = record(queue, 'jobs', { process: fail });
    await channel.publish('dies', { dedupe: { key: 'a', ttl: HOUR } });
    await untilDead(queue, 'jobs', 1);
    await channel.publish('later', { delay: HOUR });
    await channel.pause();

    const kinds = () => new Set(notices.map(({ text }) => text.split(' ')[0]));
    await until(() => ['changed', 'due', 'pause'].every((kind) => kinds().has(kind)), 'each notice');
    assert.deepEqual([...new Set(notices.map(({ topic }) => topic))], ['staging:digiforce-queue']);
    await until(async () => (await client.pubSubChannels()).length > 0, 'the adapter listens');
    assert.deepEqual(await client.pubSubChannels(), ['staging:digiforce-queue']);

    const keys = await client.keys('*');
    assert.ok(keys.includes('staging:{staging:jobs}:stream'), keys.join(' '));
    assert.deepEqual(
      keys.filter((key) => !key.startsWith('staging:{staging:jobs}:')),
      ['staging:{staging:digiforce-queue}:channel-registry'],
    );

    assert.equal(attempts[0].context.channel, 'jobs');
    const [metrics, logs] = [await queue.metrics(), queue.logs.map(({ message }) => message).join('\n')];
    assert.match(metrics, /dead_letters\{channel="jobs"\} 1/);
    assert.match(logs, /\(jobs\)/);
    assert.doesNotMatch(metrics + logs, /staging/);
  });

  it('finds its channels that have no stream yet, and only its own', async (t) => {
    const { url } = await redisForTest(t);
    const prefixes = ['', 'a', 'ab'];
    const queues = await Promise.all(prefixes.map((each) => connectQueue(t, { url, prefix: each })));
    for (const [index, queue] of queues.entries()) {
      await queue.pause(`paused${index}`);
      await queue.publish(`{delayed}${index}`, 1, { delay: HOUR });
    }
    for (const [index, queue] of queues.entries()) {
      assert.deepEqual(await queue.channels(), [`paused${index}`, `{delayed}${index}`]);
    }
  });

  it('can not be entered by naming its keys as a channel', async (t) => {
    const queue = await connectQueue(t, { url: (await redisForTest(t)).url });
    for (const end of ['stream', 'deadletter']) {
      await assert.rejects(
        queue.publish(`staging:{staging:jobs}:${end}`, 1),
        queueError('INVALID_ARGUMENT', '"jobs" under the prefix "staging:"'),
      );
    }
    record(queue, 'staging:{staging:jobs}:stream');
    await until(() => logged(queue.logs, 'warn', /under the prefix "staging:"/).length > 0, 'a warning');
  });

  it('comes from QUEUE_PREFIX, unless the option gives one, even an empty one', async (t) => {
    const { url, client } = await redisForTest(t);
    for (const [name, option] of [['variable'], ['option', 'test:'], ['none', '']]) {
      const create = () => createQueue(t, { url, prefix: option });
      const queue = withVariables({ QUEUE_PREFIX: ' "staging:"\r' }, create);
      await queue.connect();
      await queue.publish(name, 1);
    }
    assert.deepEqual(
      (await client.keys('*')).filter((key) => !/:queue-|channel-registry/.test(key)).toSorted(),
      ['none', 'staging:{staging:variable}:stream', 'test:{test:option}:stream'],
    );
  });

  it('is refused by name when it is wrong', (t) => {
    const url = 'redis://127.0.0.1:1';
    for (const wrong of ['{staging}', 'a}', 'a b', 'a\n', 'a\u200b', '\ud800', 'x'.repeat(129), 7, true]) {
      assert.throws(
        () => createQueue(t, { url, prefix: wrong }),
        queueError('INVALID_OPTION', /^prefix must/),
      );
    }
    assert.throws(
      () => withVariables({ QUEUE_PREFIX: 'redis://:hunter2@host' }, () => createQueue(t, { url })),
      queueError('INVALID_OPTION', /^QUEUE_PREFIX must .* not a URL$/),
    );
  });
});
