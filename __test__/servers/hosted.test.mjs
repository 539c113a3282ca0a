import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { callDashboard, startDashboard } from '../operations/command.mjs';
import { monitorCommands } from '../support/monitor.mjs';
import { startProxy } from '../support/proxy.mjs';
import { connectQueue, queueError, record, untilAttempts } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { startCluster } from '../support/topology.mjs';
import { until } from '../support/wait.mjs';
import { exerciseEveryFeature } from './every-feature.mjs';
import { disposeAfter, refused, runCommand } from './helpers.mjs';
import { SERVICES, startService } from './services.mjs';

const HOUR = 3_600_000;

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
    const { code, stdout } = await runCommand(url, ['doctor']);
    const health = await callDashboard(await startDashboard(t, url), 'health');
    assert.deepEqual([code, health.result?.warning, await refusals()], [0, null, []], stdout);
  });

  test('is refused with waitReplicas, by name', async (t) => {
    const { url } = await startServerless(t);
    await refused(t, { url, waitReplicas: 1 }, queueError('INVALID_OPTION', 'waitReplicas', 'WAIT'));
    const env = { QUEUE_WAIT_REPLICAS: '1' };
    assert.match((await runCommand(url, ['publish', 'jobs'], { env, input: '1' })).stderr, /waitReplicas/);
    assert.match((await runCommand(url, ['doctor'], { env })).stdout, /lacks WAIT$/m);
  });
});

describe('a server that can not run the scripts', { concurrency: true }, () => {
  test('is refused by name, as a Dragonfly without XINFO in scripts is, and keeps no key', async (t) => {
    const server = await redisForTest(t);
    const { url } = await startService(t, server, SERVICES.dragonfly);
    await refused(t, { url }, queueError('REDIS_ERROR', 'lacks XINFO inside a script'));
    assert.match((await runCommand(url, ['stats'])).stderr, /lacks XINFO inside a script/);
    const { code, stdout } = await runCommand(url, ['doctor']);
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
      const link = await startProxy(`redis://${address}`);
      t.after(() => link.close());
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
