import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { disposeAfter } from '../../support/cleanup.mjs';
import { callDashboard, runCommand, startDashboard } from '../../support/command.mjs';
import { fail, record, untilAttempts } from '../../support/handlers.mjs';
import { range } from '../../support/lists.mjs';
import { logged } from '../../support/logs.mjs';
import { monitorCommands } from '../../support/monitor.mjs';
import { proxyForTest } from '../../support/proxy.mjs';
import { connectQueue, queueError } from '../../support/queue.mjs';
import { redisForTest } from '../../support/redis.mjs';
import { HOUR } from '../../support/times.mjs';
import { startCluster } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';
import { exerciseEveryFeature } from './every-feature.mjs';
import { refused } from './connecting.mjs';
import { SERVICES, startService } from './services.mjs';
import { EXPONENTS, fetchServer } from './versions.mjs';

/** It is a Cluster that shows as one node. */
async function startServerless(t) {
  const { nodes } = disposeAfter(t, await startCluster({ shards: 1 }));
  return startService(t, nodes[0], SERVICES.serverless);
}

/** A server, and the `url` of a user with these rules. */
async function serverWithUser(t, rules) {
  const { url, client } = await redisForTest(t);
  await client.sendCommand(['ACL', 'SETUSER', 'app', 'on', '>secret', ...rules.split(' ')]);
  return { client, openUrl: url, url: url.replace('://', '://app:secret@') };
}

const NARROWED = '+@all &* ~jobs:* ~{jobs:*';

describe('ElastiCache Serverless', { concurrency: true }, () => {
  test('offers every feature', { concurrency: true }, async (t) => {
    const { url, refusals } = await startServerless(t);
    await exerciseEveryFeature(t, url);
    assert.deepEqual(await refusals(), []);
  });

  test('has its empty channels polled, since no notice leaves a script', async (t) => {
    const { url, commands } = await startServerless(t);
    const [worker, operator] = [await connectQueue(t, { url }), await connectQueue(t, { url })];
    const attempts = record(worker, 'jobs');
    // A consumer that trusted notices would fall quiet after its first few.
    const surveys = () => commands.filter(([name]) => name === 'EVALSHA').length;
    await until(() => surveys() >= 12, 'the empty channel is polled');
    await operator.publish('jobs', 'delayed', { delay: 1 });
    await untilAttempts(attempts, 1);
  });

  test('satisfies the doctor and the dashboard, whose scripts have a key', async (t) => {
    const { url, refusals } = await startServerless(t);
    const { code, stdout } = await runCommand(['doctor'], { url });
    const health = await callDashboard(await startDashboard(t, url), 'health');
    assert.deepEqual([code, health.result?.warning, await refusals()], [0, null, []], stdout);
  });

  test('is refused with waitReplicas, by name', async (t) => {
    const { url } = await startServerless(t);
    await refused(t, { url, waitReplicas: 1 }, queueError('INVALID_OPTION', 'waitReplicas', 'WAIT'));
    const env = { QUEUE_WAIT_REPLICAS: '1' };
    assert.match((await runCommand(['publish', 'jobs'], { url, env, input: '1' })).stderr, /waitReplicas/);
    assert.match((await runCommand(['doctor'], { url, env })).stdout, /lacks WAIT$/m);
  });
});

describe('a server that can not run the scripts', { concurrency: true }, () => {
  test('is refused by name, as a Dragonfly without XINFO in scripts is, and keeps no key', async (t) => {
    const server = await redisForTest(t);
    const { url } = await startService(t, server, SERVICES.dragonfly);
    await refused(t, { url }, queueError('REDIS_ERROR', 'lacks XINFO inside a script'));
    assert.match((await runCommand(['stats'], { url })).stderr, /lacks XINFO inside a script/);
    const { code, stdout } = await runCommand(['doctor'], { url });
    assert.deepEqual([code, /commands .*lacks XINFO inside a script$/m.test(stdout)], [1, true], stdout);
    assert.deepEqual(await server.client.keys('*'), []);
  });

  test('is refused by name when it has none at all', async (t) => {
    const { url } = await redisForTest(t, { args: ['--rename-command', 'EVAL', ''] });
    await refused(t, { url }, queueError('REDIS_ERROR', 'lacks EVAL'));
  });
});

describe('the probes of a server', { concurrency: true }, () => {
  for (const rules of [
    NARROWED,
    '+@all %R~*',
    '+@all -@write ~*',
    '+@all -@scripting -wait ~*',
    '+@all -xinfo ~*',
  ]) {
    test(`let a user with ${rules} connect`, async (t) => {
      await connectQueue(t, { url: (await serverWithUser(t, rules)).url, waitReplicas: 1 });
    });
  }

  test('let a full Redis be connected to, and one that holds back writes', async (t) => {
    const { url, client } = await redisForTest(t, { args: ['--maxmemory', 1] });
    await connectQueue(t, { url, waitReplicas: 1 });
    await client.sendCommand(['CLIENT', 'PAUSE', `${HOUR}`, 'WRITE']);
    await connectQueue(t, { url, waitReplicas: 1 });
    await client.sendCommand(['CLIENT', 'UNPAUSE']);
  });

  test('let a Cluster be used, whichever shard is down', async (t) => {
    const cluster = disposeAfter(t, await startCluster({ shards: 2 }));
    for (const { address } of cluster.nodes) {
      const link = await proxyForTest(t, `redis://${address}`);
      link.refuse();
      const other = cluster.nodes.find((node) => node.address !== address);
      const url = `redis+cluster://${other.address}`;
      const map = `${address}=127.0.0.1:${link.port}`;
      const dashboard = await startDashboard(t, url, { env: { QUEUE_NODE_ADDRESS_MAP: map } });
      assert.match((await callDashboard(dashboard, 'health')).result.warning, /is down/);
    }
  });

  test('find that notices arrive for a user who is limited to some channels', async (t) => {
    const { url, openUrl } = await serverWithUser(t, NARROWED);
    const { untilLooks } = await monitorCommands(t, openUrl);
    const queue = await connectQueue(t, { url, lease: 1000 });
    record(queue, 'forbidden');
    record(queue, 'jobs:quiet');
    await untilLooks('jobs:quiet', 2);
  });

  test("tell such a user's dashboard when writes are held back", async (t) => {
    const { url, client } = await serverWithUser(t, NARROWED);
    const dashboard = await startDashboard(t, url);
    assert.equal((await callDashboard(dashboard, 'health')).result.warning, null);
    await client.sendCommand(['CLIENT', 'PAUSE', `${HOUR}`, 'WRITE']);
    const reply = await callDashboard(dashboard, 'health');
    await client.sendCommand(['CLIENT', 'UNPAUSE']);
    assert.match(JSON.stringify(reply), /writes are paused/);
  });
});

/** Round numbers, which Redis 7.2.0 to 7.2.4 would write with an exponent, wherever one can be given. */
async function useLargeNumbers(t, url) {
  const LARGE = 1_000_000_000;
  const queue = await connectQueue(t, { url, maxLen: LARGE, deadLetterMaxLen: LARGE });
  const roundTime = Date.UTC(2100, 0) - (Date.UTC(2100, 0) % LARGE);
  const untilState = (jobs, id, state) =>
    until(async () => (await jobs.status(id))?.state === state, `the message is ${state}`);
  const uses = {
    async ttl(jobs) {
      const publish = () => jobs.publish(1, { dedupe: { key: 'once', ttl: LARGE } });
      assert.deepEqual([(await publish()).duplicate, (await publish()).duplicate], [false, true]);
    },
    async keep(jobs) {
      const [done, cancelled] = [
        await jobs.publish(1, { keep: LARGE }),
        await jobs.publish(2, { keep: LARGE }),
      ];
      assert.equal(await jobs.cancel(cancelled.id), 'removed');
      jobs.subscribe({ process: () => 'kept' });
      assert.equal(await jobs.result(done.id, { timeout: 20_000 }), 'kept');
    },
    async 'delay and debounce'(jobs) {
      await jobs.publish(1, { delay: LARGE });
      await jobs.publish(2, { debounce: { key: 'last', wait: LARGE, maxWait: LARGE } });
      assert.equal(await jobs.runDelayed({ all: true }), 2);
    },
    async 'backoff and RetryLater'(jobs) {
      jobs.subscribe({ process: (rests) => (rests ? Promise.reject(new RetryLater(LARGE)) : fail()) });
      for (const rests of [false, true]) {
        for (const group of [undefined, `group-${rests}`]) {
          const { id } = await jobs.publish(rests, {
            group,
            maxRetries: 1,
            backoff: { type: 'fixed', delay: LARGE },
          });
          await untilState(jobs, id, 'delayed');
        }
      }
    },
    async rests(jobs) {
      jobs.subscribe({ process: (scope) => Promise.reject(new RetryLater(LARGE, { scope })) });
      for (const scope of ['group', 'channel'])
        await untilState(jobs, (await jobs.publish(scope, { group: scope })).id, 'delayed');
    },
    async limits(jobs) {
      for (const rate of [
        { max: LARGE, per: LARGE },
        { max: 10, per: LARGE, burst: 10 },
      ]) {
        await jobs.configure({ rate, maxLen: LARGE, groups: { rate, maxLen: LARGE } });
        await jobs.publish(1, { group: 'limited' });
        jobs.subscribe({ process() {} });
        await jobs.settled({ timeout: 20_000 });
        await jobs.unsubscribe();
      }
    },
    async schedules(jobs) {
      await jobs.schedule('rare', { every: LARGE, startAt: roundTime, message: 1 });
      assert.equal((await jobs.schedules())[0].nextAt, roundTime);
    },
  };
  await Promise.all(Object.entries(uses).map(([name, use]) => t.test(name, () => use(queue.channel(name)))));
  assert.deepEqual(logged(queue.logs, 'error', /ERR/), []);
}

describe('a server that is strict about what it is sent', () => {
  test('Active-Active offers every feature, with no full id in XADD', { concurrency: true }, async (t) => {
    const { url, refusals } = await startService(t, await redisForTest(t), SERVICES.activeActive);
    await exerciseEveryFeature(t, url);
    assert.deepEqual(await refusals(), []);
  });

  test(
    "Redis Cloud's standard hashing offers every feature, with braces in ids and keys",
    { concurrency: true },
    async (t) => {
      const { url, refusals } = await startService(t, await redisForTest(t), SERVICES.standardHashing);
      await exerciseEveryFeature(t, url);
      assert.deepEqual(await refusals(), []);
    },
  );

  test('Redis 7.2.4 takes large round numbers', { concurrency: true }, async (t) => {
    await useLargeNumbers(t, (await redisForTest(t, { binary: fetchServer(EXPONENTS) })).url);
  });

  test('no script passes a large Lua number to a command', { concurrency: true }, async (t) => {
    const { url, refusals } = await startService(t, await redisForTest(t), SERVICES.smallNumbers);
    await Promise.all([useLargeNumbers(t, url), exerciseEveryFeature(t, url)]);
    assert.deepEqual(await refusals(), []);
  });
});

describe('a Redis with volatile-lru that a cache fills', { concurrency: true }, () => {
  /** `fill` makes it evict every key that it may, and then leaves room again. */
  async function startCache(t) {
    const { url, client } = await redisForTest(t, { args: ['--maxmemory-policy', 'volatile-lru'] });
    async function fill() {
      await client.configSet('maxmemory', '8mb');
      const cache = (key) => client.sendCommand(['SET', `cache:${key}`, 'x'.repeat(20_000), 'PX', `${HOUR}`]);
      for (const key of range(1000)) await cache(key);
      // Eviction goes by samples, so a key of the queue could have been lucky.
      await client.configSet('maxmemory', '1');
      await until(async () => !/expires=[1-9]/.test(await client.info('keyspace')), 'all is evicted');
      await client.configSet('maxmemory', '0');
    }
    return { url, fill };
  }

  test('still knows dedupe keys and own ids', async (t) => {
    const { url, fill } = await startCache(t);
    const jobs = (await connectQueue(t, { url })).channel('jobs');
    const options = range(100).flatMap((n) => [
      { dedupe: { key: `{${n}}`, ttl: HOUR } },
      { id: `order-{${n}}` },
    ]);
    const publishEach = () => Promise.all(options.map((each) => jobs.publish('hello', each)));
    await publishEach();
    await fill();
    await publishEach();
    assert.equal((await jobs.stats()).waiting, options.length);
  });

  test('still has the outcomes and results that are kept', async (t) => {
    const { url, fill } = await startCache(t);
    const jobs = (await connectQueue(t, { url })).channel('jobs', { keep: HOUR });
    const [done, cancelled] = [await jobs.publish(1, { id: 'order-{7}' }), await jobs.publish(2)];
    await jobs.cancel(cancelled.id);
    jobs.subscribe({ process: () => 'kept' });
    await jobs.result(done.id);
    await fill();
    assert.equal(await jobs.result(done.id), 'kept');
    assert.equal((await jobs.status(cancelled.id)).state, 'cancelled');
  });

  test('still stores a publish once that is sent again', async (t) => {
    const { url, fill } = await startCache(t);
    const proxy = await proxyForTest(t, url);
    const queue = await connectQueue(t, { url: proxy.url, publishTimeout: 60_000 });
    const observer = await connectQueue(t, { url });
    await queue.publish('jobs', 'loads the script');
    await queue.publish('jobs', 'and the plain one');
    proxy.swallowReplies();
    const resent = queue.publish('jobs', 'resent');
    await until(async () => (await observer.stats('jobs')).waiting === 3, 'it is stored');
    proxy.refuse();
    await fill();
    proxy.restore();
    await resent;
    assert.equal((await observer.stats('jobs')).waiting, 3);
  });
});
