// The pace and the shares of a shared limit, where the handlers start. These tests run one at a time.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { serverForFile } from '../support/channel.mjs';
import { recordTyped, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { startCluster } from '../support/topology.mjs';
import { blockEventLoop, until } from '../support/wait.mjs';
import { startWorker } from '../support/worker.mjs';
import {
  HOURLY,
  assertEvenShares,
  assertWithinRate,
  fill,
  openLimit,
  untilWaiting,
} from './shared-support.mjs';

const redis = await serverForFile();
const rate = { max: 10, per: 500 };

it('a permit that a blocked event loop would use late starts nothing', async (t) => {
  const { channels } = await openLimit(t, redis, rate);
  for (const channel of channels) await fill(channel, 14, 'message');
  const times = recordTyped(channels, { concurrency: 14 }, () => performance.now());
  await untilAttempts(times, 2);
  blockEventLoop(600);
  await untilAttempts(times, 28);
  assertWithinRate(times, rate);
});

it('a channel that is busy for longer than a gap still gets every other start', async (t) => {
  const { limit, channels } = await openLimit(t, redis, HOURLY);
  await Promise.all([fill(channels[0], 30, 'slow'), fill(channels[1], 30, 'quick')]);
  const starts = [];
  channels[0].subscribe({ process: (message) => (starts.push(message), sleep(110)) });
  channels[1].subscribe({ process: (message) => starts.push(message), concurrency: 10 });
  await untilWaiting(limit, channels);
  await limit.configure({ rate: { max: 10, per: 1000 } });
  await untilAttempts(starts, 25);
  assertEvenShares(starts.slice(1, 25), ['slow', 'quick']);
});

it('at a high rate, too, a channel gains nothing by more consumers', async (t) => {
  const { limit, channels } = await openLimit(t, redis, HOURLY);
  const [many, one] = channels;
  await Promise.all([fill(many, 1500, 'many'), fill(one, 600, 'one')]);
  const queues = await Promise.all(range(4).map(() => connectQueue(t, { url: redis.url })));
  const consumers = [one, ...queues.map((queue) => queue.channel(many.name))];
  const starts = recordTyped(consumers, { concurrency: 50 }, (message) => message);
  await untilWaiting(limit, channels);
  await limit.configure({ rate: { max: 2000, per: 2000 } });
  await untilAttempts(starts, 800);
  assertEvenShares(starts.slice(0, 800), ['many', 'one']);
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
  const timesOf = await runFarAndNear(t, { max: 50, per: 1000 }, 100);
  const far = timesOf('far');
  // The far channel pays about ten turns for each of these four gaps.
  const between = timesOf('near').filter((time) => time > far[0] && time < far[4]).length;
  assert.ok(between >= 8, `the near channel had ${between} starts`);
});

it('on a Cluster, processes keep within one limit and their channels share it evenly', async (t) => {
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
  await until(() => starts().length >= 60, '60 starts');
  const shared = starts().slice(0, 60);
  assertEvenShares(
    shared.map(({ name }) => name),
    names,
  );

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
