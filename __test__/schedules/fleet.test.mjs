// Real processes under faults. Every handler fails, so each message leaves exactly one dead letter to be counted.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { describe, it } from 'node:test';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { disposeAfter } from '../support/cleanup.mjs';
import { range } from '../support/lists.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue, withVariables } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { DURABLE } from '../support/scenario.mjs';
import { listed, steps, timeOf, untilListed, untilServed } from '../support/schedules.mjs';
import { HOUR } from '../support/times.mjs';
import { startCluster, startSentinel } from '../support/topology.mjs';
import { until } from '../support/wait.mjs';
import { startWorker } from '../support/worker.mjs';

const open = await channelsForFile();

const WORKER = { act: 'fail', lease: 2000 };
// With `missed: 'skip'`, a time that is taken for missed shows as a gap.
const STRICT = { overlap: 'allow', missed: 'skip', message: { name: 'run' } };
const SCHEDULES = {
  second: { step: 1000, definition: { cron: '* * * * * *', ...STRICT } },
  tenth: { step: 100, definition: { every: 100, ...STRICT } },
};

const FAKETIME = [
  process.env.LIBFAKETIME,
  ...readdirSync('/usr/lib').map((folder) => `/usr/lib/${folder}/faketime/libfaketimeMT.so.1`),
].find((path) => path && existsSync(path));
const NEEDS_FAKETIME = {
  skip:
    !FAKETIME &&
    !process.env.DIGIFORCE_QUEUE_REQUIRE_TOOLS &&
    'libfaketime is needed: install it, or set LIBFAKETIME',
};

async function declareAll(worker, schedules = SCHEDULES) {
  for (const [id, { definition }] of Object.entries(schedules))
    await worker.callChannel('schedule', id, definition);
}

/** Waits for so many further runs of the schedule `tenth`. */
async function flows(channel, count = 3) {
  const { lastAt, nextAt } = await listed(channel, 'tenth');
  await untilListed(channel, 'tenth', (now) => now.lastAt >= (lastAt ?? nextAt) + 100 * count);
}

/** Ends the schedules. Each must have had one message for each of its times, from the first up to now. */
async function assertOneEach(channel, call, firstTimes, schedules = SCHEDULES) {
  const end = await timeOf(call);
  for (const id of Object.keys(schedules)) {
    const { skipped } = await untilListed(channel, id, ({ nextAt }) => nextAt > end);
    assert.equal(skipped, 0, id);
    await channel.unschedule(id);
  }
  await channel.settled({ timeout: 30_000 });
  const ids = (await channel.deadLetters({ limit: 1000 })).map(({ messageId }) => messageId);
  for (const [id, { step }] of Object.entries(schedules)) {
    const times = ids
      .filter((each) => each.startsWith(`schedule:${id}:`))
      .map((each) => Number(each.split(':')[2]))
      .toSorted((one, other) => one - other);
    assert.deepEqual(times, steps(times[0], step, times.length), id);
    assert.ok(times[0] <= firstTimes[id] && times.at(-1) + step > end, `${id}: ${times} up to ${end}`);
  }
}

/** The next time of each schedule, by id. */
async function nextTimes(channel) {
  return Object.fromEntries((await channel.schedules()).map(({ id, nextAt }) => [id, nextAt]));
}

async function startFleet(t, channel, url) {
  const start = () => startWorker(t, { url, channel: channel.name, ...WORKER });
  const workers = await Promise.all(range(3).map(start));
  await untilServed(channel, 3);
  await Promise.all(workers.map((worker) => declareAll(worker)));
  return {
    firstTimes: await nextTimes(channel),
    async killAndReplace() {
      await workers.shift().kill();
      workers.push(await start());
      await declareAll(workers.at(-1));
    },
  };
}

describe('each due time has exactly one message', { concurrency: true }, () => {
  it('with three processes, under lost replies, kill -9 and a restart of Redis', ONE_SERVER, async (t) => {
    const redis = await redisForTest(t, DURABLE);
    const proxy = await proxyForTest(t, redis.url);
    const channel = (await connectQueue(t, { url: redis.url })).channel('reports');
    const { firstTimes, killAndReplace } = await startFleet(t, channel, proxy.url);
    for (const reply of [/published/, /definition/, /published/]) await proxy.loseReply({ reply });
    await killAndReplace();
    await flows(channel);

    const { lastAt } = await listed(channel, 'tenth');
    await redis.stop('SIGKILL');
    await until(() => Date.now() > lastAt + 1200, 'an outage with a time of each schedule');
    await redis.start();
    await flows(channel);
    await killAndReplace();
    await assertOneEach(channel, (...command) => redis.client.sendCommand(command), firstTimes);
  });

  it('with three processes, under kill -9 and a failover', async (t) => {
    const starting = process.env.TEST_CLUSTER
      ? startCluster({ replicas: 1 })
      : startSentinel({ replicas: 1, sentinels: 1 });
    const topology = disposeAfter(t, await starting);
    const channel = (await connectQueue(t, { url: topology.url })).channel('reports');
    const { firstTimes, killAndReplace } = await startFleet(t, channel, topology.url);
    await killAndReplace();
    await flows(channel);
    await (await topology.primary(channel.name)).kill();
    const primary = await topology.primary(channel.name);
    await until(() => channel.schedules().catch(() => false), 'the new primary serves');
    await flows(channel);
    await assertOneEach(channel, (...command) => primary.call(...command), firstTimes);
  });

  it('in a rolling deploy in which each instance declares it, and is gone before a long interval ends', async (t) => {
    const { channel, call, worker } = await open(t);
    const schedules = { ...SCHEDULES, long: { step: 3000, definition: { every: 3000, ...STRICT } } };
    let old = await worker(WORKER);
    await untilServed(channel);
    await declareAll(old, schedules);
    const firstTimes = await nextTimes(channel);
    for (let deploy = 0; deploy < 2 || (await timeOf(call)) < firstTimes.long; deploy++) {
      const instanceId = `deploy-${deploy}`;
      const fresh = await worker({ ...WORKER, instanceId });
      await declareAll(fresh, schedules);
      await until(
        async () => (await channel.stats()).consumers.some(({ name }) => name === instanceId),
        'the new instance',
      );
      await flows(channel);
      await old.call('close');
      await old.kill();
      old = fresh;
    }
    await assertOneEach(channel, call, firstTimes, schedules);
  });

  for (const hours of [1, -1]) {
    it(
      `with a process whose clock is an hour ${hours > 0 ? 'ahead' : 'behind'}`,
      NEEDS_FAKETIME,
      async (t) => {
        const { channel, call, worker } = await open(t);
        const variables = {
          LD_PRELOAD: FAKETIME,
          FAKETIME: `${hours > 0 ? '+' : '-'}1h`,
          FAKETIME_DONT_FAKE_MONOTONIC: '1',
        };
        const itsTime = withVariables(variables, () => execFileSync('date', ['+%s'], { encoding: 'utf8' }));
        assert.equal(Math.round((itsTime * 1000 - Date.now()) / HOUR), hours);
        const wrong = await withVariables(variables, () => worker(WORKER));
        await untilServed(channel);

        const before = await timeOf(call);
        await declareAll(wrong);
        await wrong.callChannel('schedule', 'half-hour', { every: HOUR / 2, ...STRICT });
        const [firstTimes, after] = [await nextTimes(channel), await timeOf(call)];
        await flows(channel, 12);
        await assertOneEach(channel, call, firstTimes);
        const { nextAt, lastAt } = await listed(channel, 'half-hour');
        assert.ok(
          nextAt >= before + HOUR / 2 && nextAt <= after + HOUR / 2 && lastAt === null,
          `${nextAt}, ${lastAt}`,
        );
      },
    );
  }
});
