import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { callFor, serverForFile } from '../support/channel.mjs';
import { expectExit, runJson } from '../support/command.mjs';
import { fail, recordStarts, recordTyped, untilAttempts } from '../support/handlers.mjs';
import { untilStats } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { connectQueue, publishGrouped, queueError } from '../support/queue.mjs';
import { uniqueChannel } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';
import { HOURLY, QUICK, fill, openLimit, untilWaiting } from './shared-support.mjs';

const redis = await serverForFile();
const settled = (...channels) => Promise.all(channels.map((each) => each.settled({ timeout: 20_000 })));
const allowed = async (limit) => (await limit.stats()).allowed;

describe('a shared limit', { concurrency: 4 }, () => {
  it('lets its burst through over all channels, and what waits holds no slot and spends nothing', async (t) => {
    const { queue, limit, channels } = await openLimit(t, redis, { ...HOURLY, burst: 3 });
    for (const channel of channels) await fill(channel, 4, 'message', { timeout: 1000 });
    const itemOf = (_, { retried, deliveries, signal }) => [retried, deliveries, signal.aborted];
    const starts = recordTyped(channels, { concurrency: 10 }, itemOf);
    await untilAttempts(starts, 3);
    await untilWaiting(limit, channels);
    const stats = await Promise.all(channels.map(({ name }) => untilStats(queue, name, { active: 0 })));
    assert.deepEqual([starts.length, stats[0].waiting + stats[1].waiting], [3, 5]);
    const { allowed, nextAt } = await limit.stats();
    assert.ok(allowed === 0 && nextAt > Date.now() + HOUR / 2);
    assert.deepEqual(stats[0].rest, { until: nextAt, cause: 'limit' });

    await limit.configure({ rate: QUICK });
    await settled(...channels);
    assert.deepEqual(starts, Array(8).fill([0, 1, false]));
  });

  it('gives one busy channel all of it', async (t) => {
    const { limit, channels } = await openLimit(t, redis, { ...HOURLY, burst: 20 }, 3);
    const starts = recordStarts(channels, { concurrency: 3 });
    await fill(channels[1], 21, 'message');
    await untilAttempts(starts, 20);
    await untilWaiting(limit, [channels[1]]);
    assert.equal(starts.length, 20);
  });

  it('is spent only on messages that start, however many consumers look for them', async (t) => {
    const { limit, channels } = await openLimit(t, redis, { ...HOURLY, burst: 10 }, 4);
    const [paused, rated, capped, grouped] = channels;
    await paused.pause();
    await rated.configure({ rate: HOURLY });
    await capped.configure({ concurrency: 1 });
    for (const channel of channels)
      await fill(channel, 5, 'message', channel === grouped ? { group: 'a' } : {});
    const held = gate();
    const starts = recordStarts(channels, { concurrency: 5, process: () => held.opened });
    await untilAttempts(starts, 3);
    const other = await connectQueue(t, { url: redis.url });
    for (const { name } of channels) other.channel(name).subscribe({ process: fail, concurrency: 5 });
    for (const channel of channels)
      await until(async () => (await channel.stats()).consumers.length === 2, 'the second consumer');
    assert.deepEqual([starts.length, await allowed(limit)], [3, 7]);
    held.open();
  });

  it('counts each retry, each run of a handler with steps, and each message of a batch', async (t) => {
    const { limit, channels } = await openLimit(t, redis, { ...HOURLY, burst: 20 }, 3);
    const [retried, stepped, batched] = channels;
    await retried.publish('message', { maxRetries: 2 });
    await stepped.publish('message');
    await publishGrouped(batched, ['a1', 'a2', 'a3', 'b1', 'b2']);
    const [tries, batches] = [recordStarts([retried], { process: fail }), []];
    const runs = recordStarts([stepped], { process: (_, { step }) => step.sleep('long', HOUR) });
    batched.subscribeBatch({ size: 5, by: 'group', process: (all) => void batches.push(all.length) });
    await until(() => stepped.wake({ all: true }), 'it is parked');
    await settled(...channels);
    assert.deepEqual([tries.length, runs.length, batches], [3, 2, [3, 2]]);
    assert.equal(await allowed(limit), 10);
  });

  it('is not spent on an entry that no handler gets', async (t) => {
    const { channels } = await openLimit(t, redis, HOURLY, 1);
    await callFor(redis, channels[0], 'XADD', channels[0].name, '*', 'no', 'content');
    await channels[0].publish('message');
    await untilAttempts(recordStarts(channels), 1);
    assert.equal(
      (await until(async () => (await channels[0].deadLetters())[0], 'a letter')).reason,
      'malformed',
    );
  });

  it('keeps the order of groups and of plain messages', async (t) => {
    const { channels } = await openLimit(t, redis, QUICK);
    for (const number of range(20)) await channels[0].publish(number);
    for (const number of range(20)) await channels[1].publish(number, { group: 'a' });
    const starts = channels.map((channel) => recordStarts([channel], { concurrency: 4 }));
    await settled(...channels);
    assert.deepEqual(starts, [range(20), range(20)]);
  });

  it('can be given to a running channel, swapped for another, and taken away', async (t) => {
    const { queue, limit } = await openLimit(t, redis, HOURLY, 0);
    const { limit: second } = await openLimit(t, redis, { ...HOURLY, burst: 2 }, 0);
    const channel = queue.channel(uniqueChannel());
    const starts = recordStarts([channel]);
    await channel.configure({ limit: limit.name });
    await fill(channel, 6, 'message', { group: 'a' });
    await untilWaiting(limit, [channel]);
    assert.equal(starts.length, 1);
    assert.deepEqual(await channel.configure({ limit: second.name }), { limit: second.name });
    await untilWaiting(second, [channel]);
    await untilWaiting(limit, []);
    await untilAttempts(starts, 3);
    assert.equal(starts.length, 3);
    await channel.configure({ limit: null });
    await untilAttempts(starts, 6);
    await untilWaiting(second, []);
  });

  it('rests all its channels after a RetryLater, until it is resumed', async (t) => {
    const { queue, limit, channels } = await openLimit(t, redis, QUICK);
    const starts = recordStarts(channels, {
      process() {
        if (starts.length === 1) throw new RetryLater(HOUR, { scope: 'limit' });
      },
    });
    await channels[0].publish('refused');
    await untilStats(queue, channels[0].name, { delayed: 1 });
    await until(async () => (await limit.stats()).rest, 'the limit rests');
    await channels[1].publish('other');
    await untilWaiting(limit, [channels[1]]);
    const { rest, allowed } = await limit.stats();
    assert.deepEqual([starts, allowed, rest.cause], [['refused'], 0, 'retryLater']);
    assert.deepEqual((await channels[1].stats()).rest, { until: rest.until, cause: 'limit' });

    await channels[0].pause();
    await limit.resume();
    await untilAttempts(starts, 2);
    assert.equal((await channels[0].stats()).paused, true);
    await channels[0].resume();
    await untilAttempts(starts, 3);
    assert.deepEqual(starts, ['refused', 'other', 'refused']);
  });

  it('ends the delay of the message that asked for the rest, too', async (t) => {
    const { queue, limit, channels } = await openLimit(t, redis, QUICK, 1);
    const starts = recordStarts(channels, {
      process: () => starts.length === 1 && Promise.reject(new RetryLater(HOUR, { scope: 'limit' })),
    });
    await channels[0].publish('refused');
    await untilStats(queue, channels[0].name, { delayed: 1 });
    await until(async () => (await limit.stats()).rest, 'the limit rests');
    await limit.resume();
    await untilAttempts(starts, 2);
  });

  it('goes on by itself when its rest is over', async (t) => {
    const { queue, channels } = await openLimit(t, redis, QUICK);
    const event = {
      process: () => times.length === 1 && Promise.reject(new RetryLater(500, { scope: 'limit' })),
    };
    const times = recordTyped(channels, event, () => Date.now());
    await channels[0].publish('refused');
    await until(async () => times.length > 1 || (await queue.stats(channels[0].name)).delayed, 'the rest');
    await channels[1].publish('other');
    await untilAttempts(times, 3);
    assert.ok(times[1] - times[0] >= 500);
  });

  it("rests just the channel for scope 'limit' where there is no limit", async (t) => {
    const queue = await connectQueue(t, { url: redis.url });
    const channel = queue.channel(uniqueChannel());
    channel.subscribe({ process: () => Promise.reject(new RetryLater(HOUR, { scope: 'limit' })) });
    await channel.publish('refused');
    assert.equal((await untilStats(queue, channel.name, { delayed: 1 })).rest.cause, 'retryLater');
  });

  it('is never a channel, is not removed while one names it, and then leaves nothing', async (t) => {
    const { queue, limit, channels } = await openLimit(t, redis, HOURLY);
    const starts = recordStarts([channels[0]]);
    await fill(channels[0], 2, 'message');
    await untilWaiting(limit, [channels[0]]);
    assert.ok(!(await queue.channels()).some((name) => name.includes(limit.name)));
    const names = channels.map(({ name }) => name);
    await assert.rejects(limit.configure({ rate: null }), queueError('INVALID_OPTION', 'in use', ...names));
    const node = await redis.nodeOf(limit.name);
    assert.notDeepEqual(await node.call('KEYS', `*${limit.name}*`), []);

    for (const channel of channels) await channel.configure({ limit: null });
    assert.deepEqual(await limit.configure({ rate: null }), {});
    await untilAttempts(starts, 2);
    await queue.drain();
    assert.deepEqual(await node.call('KEYS', `*${limit.name}*`), []);
    assert.deepEqual(await limit.settings(), {});
  });

  it('refuses what is wrong, by name', async (t) => {
    const { queue, limit, channels } = await openLimit(t, redis, HOURLY, 1);
    const [channel] = channels;
    for (const [act, ...error] of [
      [() => channel.configure({ limit: 'mistyped' }), 'NOT_FOUND', '"mistyped" is not configured'],
      [() => channel.configure({ limit: 5 }), 'INVALID_OPTION', 'limit must be a string'],
      [() => channel.configure({ limit: '' }), 'INVALID_OPTION', '1 to 1024 bytes'],
      [() => channel.configure({ limit: limit.name }, { group: 'a' }), 'INVALID_OPTION', 'limit'],
      [() => queue.limit('}a').configure({ rate: HOURLY }), 'INVALID_OPTION', 'can not start with }'],
      [() => limit.configure({ concurrency: 5 }), 'INVALID_OPTION', 'concurrency'],
      [() => limit.configure({ rate: { max: 5 } }), 'INVALID_OPTION', 'rate.per'],
      [() => limit.configure(), 'INVALID_OPTION', 'rate'],
      [() => queue.limit().settings(), 'INVALID_ARGUMENT', 'limit must be a string'],
      [() => queue.limit('mistyped').stats(), 'NOT_FOUND', 'mistyped'],
      [() => queue.limit('mistyped').resume(), 'NOT_FOUND', 'mistyped'],
    ]) {
      await assert.rejects(act, queueError(...error));
    }
    assert.deepEqual(await limit.configure({ rate: undefined }), { rate: HOURLY });
    assert.deepEqual(await channel.settings(), { limit: limit.name });
  });

  it('of one prefix is not that of another', async (t) => {
    const { limit } = await openLimit(t, redis, HOURLY, 0);
    const other = await connectQueue(t, { url: redis.url, prefix: 'other:' });
    assert.deepEqual(await other.limit(limit.name).settings(), {});
  });

  it('is shown, changed, resumed and removed by the command', async (t) => {
    const { url } = redis;
    const queue = await connectQueue(t, { url });
    const [channel, name] = [queue.channel(uniqueChannel()), '2027'];
    const printed = async (...words) => (await expectExit(0, words, { url })).stdout;
    assert.equal(
      await printed('limit', name, 'rate.max=50', 'rate.per=1000'),
      'rate.max=50\nrate.per=1000\n',
    );
    await printed('configure', channel.name, `limit=${name}`, '--new');
    assert.equal(await printed('configure', channel.name, 'maxLen=5'), `limit=${name}\nmaxLen=5\n`);
    const starts = recordStarts([channel], {
      process: () => starts.length === 1 && Promise.reject(new RetryLater(HOUR, { scope: 'limit' })),
    });
    await channel.publish('refused');
    await untilStats(queue, channel.name, { delayed: 1 });
    assert.match(await printed('limit', name), /^resting until .* \(retryLater\)$/m);
    assert.equal((await runJson(['limit', name, '--resume'], { url })).stats.rest, undefined);
    await untilAttempts(starts, 2);
    await channel.configure({ limit: null });
    assert.equal(await printed('limit', name, 'rate=null'), 'No settings.\n');
    assert.match((await expectExit(1, ['limit', name], { url })).stderr, /is not configured/);
  });
});
