// The pace and the shares of a shared limit, where the handlers start. These tests run one at a time.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { startTestQueue } from 'digiforce-plugin-queue-adapter-redis/testing';
import { serverForFile } from '../support/channel.mjs';
import { recordStarts, recordTyped, untilAttempts } from '../support/handlers.mjs';
import { untilStats } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { startCluster } from '../support/topology.mjs';
import { blockEventLoop, until } from '../support/wait.mjs';
import { startWorker } from '../support/worker.mjs';
import { HOURLY, assertWithinRate, fill, openLimit, untilWaiting } from './shared-support.mjs';

const redis = await serverForFile();
const rate = { max: 10, per: 500 };
const GRACE_MS = 100;

it('a permit that a blocked event loop would use late starts nothing', async (t) => {
  const { channels } = await openLimit(t, redis, rate);
  for (const channel of channels) await fill(channel, 14, 'message');
  const times = recordTyped(channels, { concurrency: 14 }, () => performance.now());
  await untilAttempts(times, 2);
  blockEventLoop(600);
  await untilAttempts(times, 28);
  assertWithinRate(times, rate);
});

it('a channel with one busy slot gets through beside one with many consumers that never runs out', async (t) => {
  const { queue, limit, channels } = await openLimit(t, redis, HOURLY);
  const [many, one] = channels;
  await Promise.all([fill(many, 300, 'many'), fill(one, 20, 'one')]);
  const queues = await Promise.all(range(4).map(() => connectQueue(t, { url: redis.url })));
  const consumers = queues.map((each) => each.channel(many.name));
  const others = recordStarts(consumers, { concurrency: 20, process: (name) => many.publish(name) });
  const starts = recordStarts([one], { process: () => sleep(20) });
  await untilWaiting(limit, channels);
  await limit.configure({ rate: { max: 100, per: 1000 } });
  await Promise.all([untilAttempts(starts, 20), untilAttempts(others, 20)]);
  await many.pause();
  await untilStats(queue, many.name, { active: 0 });
});

it("channels take turns by a test's clock, however many slots and messages each has", async (t) => {
  const { queue, advance, stop } = await startTestQueue({ url: redis.url });
  t.after(stop);
  await queue.limit('provider').configure({ rate: HOURLY });
  const starts = [];
  for (const [name, concurrency, count] of [
    ['many', 50, 200],
    ['one', 1, 20],
  ]) {
    const channel = queue.channel(name);
    await channel.configure({ limit: 'provider' });
    await fill(channel, count, name);
    channel.subscribe({ concurrency, process: (message) => void starts.push(message) });
  }
  await advance(HOUR / 2);
  assert.equal(starts.length, 1);
  for (const hour of range(12)) {
    const began = performance.now();
    await advance(HOUR);
    assert.equal(starts.length, hour + 2);
    // A channel that comes this late for its turn has lost it, as it should.
    if (performance.now() - began < GRACE_MS) assert.notEqual(starts.at(-1), starts.at(-2), `${starts}`);
  }
});

/** Runs a channel whose replies are delayed beside one that never runs out, until the first has had five starts. */
async function runFarAndNear(t, rate, delayMs) {
  const redis = await redisForTest(t);
  const { channels } = await openLimit(t, redis, rate);
  const [near, far] = channels;
  const proxy = await proxyForTest(t, redis.url);
  const worker = await connectQueue(t, { url: proxy.url });
  await Promise.all([fill(near, 20, 'near'), fill(far, 20, 'far')]);
  proxy.delay(delayMs);
  const event = { concurrency: 5, process: (name) => name === 'near' && near.publish(name) };
  const starts = recordTyped([near, worker.channel(far.name)], event, (name) => ({
    name,
    time: performance.now(),
  }));
  const timesOf = (name) => starts.filter((start) => start.name === name).map(({ time }) => time);
  await until(() => timesOf('far').length >= 5, 'five starts of the far channel');
  await near.pause();
  assertWithinRate(
    starts.map(({ time }) => time),
    rate,
  );
  return timesOf;
}

it('a channel on a slow link is not starved', async (t) => {
  await runFarAndNear(t, { max: 5, per: 1000 }, 120);
});

it('a channel on a slow link does not hold the others down to its pace', async (t) => {
  const timesOf = await runFarAndNear(t, { max: 100, per: 1000 }, 25);
  const far = timesOf('far');
  // The far channel pays about six turns for each of these four gaps.
  const between = timesOf('near').filter((time) => time > far[0] && time < far[4]).length;
  assert.ok(between >= 8, `the near channel had ${between} starts`);
});

it('on a Cluster, processes keep within one limit and each of their channels gets its turns', async (t) => {
  const cluster = await startCluster();
  const { url } = cluster;
  const queue = await connectQueue(t, { url });
  const [limit, names] = [queue.limit('provider'), ['invoices', 'news', 'resets']];
  const channels = names.map((name) => queue.channel(name));
  const ports = await Promise.all(names.map(async (name) => (await cluster.primary(name)).port));
  assert.equal(new Set(ports).size, 3, 'each channel has a shard, so two are not on that of the limit');
  await limit.configure({ rate: HOURLY });
  for (const channel of channels) await channel.configure({ limit: limit.name });
  const [invoices, news, resets] = channels;
  await Promise.all([fill(invoices, 40, { name: 'invoices' }), fill(news, 2000, { name: 'news' })]);
  await fill(resets, 40, { name: 'resets' }, { group: 'a' });
  const workers = await Promise.all(
    ['news', 'news', 'news', 'invoices', 'resets'].map((channel) =>
      startWorker(t, { url, channel, concurrency: channel === 'news' ? 20 : 1, lease: 30_000 }),
    ),
  );
  t.after(() => cluster.dispose());
  await untilWaiting(limit, channels);
  await limit.configure({ rate });
  const starts = () => workers.flatMap((worker) => worker.starts).toSorted((a, b) => a.time - b.time);
  const countOf = (channel) => starts().filter(({ name }) => name === channel).length;
  await until(() => names.every((name) => countOf(name) >= 15), '15 starts of each channel');

  // One of these dies with its channel's place in the queue, and may have a permit.
  await Promise.all(workers.slice(1).map((worker) => worker.kill()));
  const before = starts().length;
  await until(() => starts().length >= before + 15, 'the last worker goes on');
  assertWithinRate(
    starts().map(({ time }) => time),
    rate,
  );
  assert.deepEqual(await queue.channels(), names);
});
