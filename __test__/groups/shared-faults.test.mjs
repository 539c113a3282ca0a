// A shared limit through faults, and what it costs. Each test has a server of its own.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { logged } from '../support/logs.mjs';
import { linesSoFar, monitorCommands, monitorLines } from '../support/monitor.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue } from '../support/queue.mjs';
import { keyOf, redisForTest } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';
import { startWorker } from '../support/worker.mjs';
import { HOURLY, QUICK, fill, openLimit, untilWaiting } from './shared-support.mjs';

const keysOf = ({ client }, limit) => client.keys(`{${limit.name}}:*`);
const lose = async (redis, limit) => redis.client.del(await keysOf(redis, limit));
const untilBack = (limit) => until(async () => (await limit.settings()).rate, 'the limit is restored');

describe('a shared limit', { concurrency: 3 }, () => {
  it('is restored after Redis has lost everything, and holds again', async (t) => {
    const redis = await redisForTest(t);
    const { queue, limit, channels } = await openLimit(t, redis, HOURLY, 1);
    const starts = recordStarts(channels);
    await channels[0].publish('before');
    await channels[0].settled();
    await redis.client.flushAll();
    assert.deepEqual(await untilBack(limit), HOURLY);
    await fill(channels[0], 3, 'after');
    await untilWaiting(limit, channels);
    await untilAttempts(starts, 2);
    assert.deepEqual(starts, ['before', 'after']);
    await until(() => logged(queue.logs, 'warn', /has lost the limit/).length > 0, 'a warning');
  });

  it('is restored when it alone is lost, with a rate that its consumer has only heard of', async (t) => {
    const redis = await redisForTest(t);
    const { limit, channels } = await openLimit(t, redis, QUICK, 1, { lease: 1000 });
    const monitor = await monitorCommands(t, redis.url);
    const starts = recordStarts(channels);
    await monitor.untilLooks(channels[0].name);
    await (await connectQueue(t, { url: redis.url })).limit(limit.name).configure({ rate: HOURLY });
    await monitor.untilLooks(channels[0].name, 2);
    await lose(redis, limit);
    await fill(channels[0], 3, 'message');
    assert.deepEqual(await untilBack(limit), HOURLY);
    await untilWaiting(limit, channels);
    await untilAttempts(starts, 1);
    assert.equal(starts.length, 1);
  });

  it('that is lost before any consumer knew it stops its channels, and says so', async (t) => {
    const redis = await redisForTest(t);
    const { queue, limit, channels } = await openLimit(t, redis, QUICK, 1);
    await lose(redis, limit);
    await channels[0].publish('message');
    const starts = recordStarts(channels);
    const text = new RegExp(`nothing starts, because its limit "${limit.name}" is not configured`);
    await until(() => logged(queue.logs, 'error', text).length > 0, 'an error');
    assert.match((await queue.health()).error, text);
    assert.equal((await channels[0].stats()).rest.cause, 'missingLimit');
    assert.deepEqual([starts, await keysOf(redis, limit)], [[], []]);

    await limit.configure({ rate: QUICK });
    await untilAttempts(starts, 1);
    assert.equal((await queue.health()).status, 'ok');
    assert.equal(logged(queue.logs, 'error').length, 1);
  });

  for (const [whose, reply] of [
    ["the limit's", /worth_asking/],
    ["the channel's", /the message itself/],
  ]) {
    it(`loses no permit with ${whose} reply, and gains none`, async (t) => {
      const redis = await redisForTest(t);
      const { limit, channels } = await openLimit(t, redis, HOURLY, 1);
      const proxy = await proxyForTest(t, redis.url);
      const worker = await connectQueue(t, { url: proxy.url });
      const lost = proxy.loseReply({ reply });
      await fill(channels[0], 2, 'the message itself');
      const starts = recordStarts([worker.channel(channels[0].name)]);
      await lost;
      await untilAttempts(starts, 1);
      await untilWaiting(limit, channels);
      assert.equal(starts.length, 1);
    });
  }

  it('goes to the next channel when the consumer of another has died in its queue', async (t) => {
    const redis = await redisForTest(t);
    const { limit, channels } = await openLimit(t, redis, HOURLY);
    const victim = await startWorker(t, { url: redis.url, channel: channels[0].name });
    await fill(channels[0], 2, { name: 'first' });
    await victim.started(1);
    await untilWaiting(limit, [channels[0]]);
    const starts = recordStarts([channels[1]]);
    await fill(channels[1], 3, 'second');
    await untilWaiting(limit, channels);
    await victim.kill();
    await limit.configure({ rate: { ...HOURLY, burst: 4 } });
    await untilAttempts(starts, 3);
  });

  it('counts the start of a message that is recovered from a dead consumer', async (t) => {
    const redis = await redisForTest(t);
    const { limit, channels } = await openLimit(t, redis, HOURLY, 1, { lease: 1000 });
    const victim = await startWorker(t, { url: redis.url, channel: channels[0].name, act: 'hold' });
    await channels[0].publish({ name: 'orphan' });
    await victim.started(1);
    await victim.kill();
    const starts = recordStarts(channels);
    await untilWaiting(limit, channels);
    assert.deepEqual(starts, []);
    await limit.configure({ rate: QUICK });
    await untilAttempts(starts, 1);
  });

  it('that is raised ends a wait with no notice, too', async (t) => {
    const redis = await redisForTest(t, { args: ['--rename-command', 'SUBSCRIBE', ''] });
    const { limit, channels } = await openLimit(t, redis, HOURLY, 1);
    const starts = recordStarts(channels);
    await fill(channels[0], 5, 'message');
    await untilWaiting(limit, channels);
    await limit.configure({ rate: { ...HOURLY, burst: 5 } });
    await untilAttempts(starts, 5);
  });

  it('holds although an earlier release has switched the turns of its channel off', async (t) => {
    const redis = await redisForTest(t);
    const { limit, channels } = await openLimit(t, redis, HOURLY, 1);
    await redis.client.del(['state', 'turns', 'bell'].map((end) => keyOf(channels[0].name, `queue-${end}`)));
    await fill(channels[0], 3, 'message');
    const starts = recordStarts(channels);
    await untilWaiting(limit, channels);
    assert.equal(starts.length, 1);
  });

  it('is not polled by an idle channel, and not touched by one without it', async (t) => {
    const redis = await redisForTest(t);
    const { queue, limit, channels } = await openLimit(t, redis, QUICK, 1, { lease: 1000 });
    const [monitor, other] = [await monitorCommands(t, redis.url), queue.channel('other')];
    await other.configure({ rate: QUICK });
    recordStarts([...channels, other]);
    await fill(channels[0], 3, 'message');
    await channels[0].settled();
    await monitor.untilLooks(channels[0].name, 2);
    const lines = await monitorLines(t, redis.url);
    await fill(other, 3, 'message');
    await monitor.untilLooks(channels[0].name, 3);
    const ofLimit = (await linesSoFar(redis.client, lines)).filter((line) =>
      line.includes(`{${limit.name}}`),
    );
    assert.deepEqual(ofLimit, []);
  });
});
