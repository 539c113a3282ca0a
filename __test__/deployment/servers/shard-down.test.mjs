import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { disposeAfter } from '../../support/cleanup.mjs';
import { callDashboard, runCommand, startDashboard } from '../../support/command.mjs';
import { range } from '../../support/lists.mjs';
import { proxyForTest } from '../../support/proxy.mjs';
import { connectQueue } from '../../support/queue.mjs';
import { NEVER, startCluster } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';

const CHANNELS = range(9).map((index) => `mail-${index}`);

async function clusterWithChannels(t, fullCoverage, isNoticed) {
  const args = ['--cluster-require-full-coverage', fullCoverage];
  const cluster = disposeAfter(t, await startCluster({ args, failureTimeout: isNoticed ? 2000 : NEVER }));
  const queue = await connectQueue(t, { url: cluster.url });
  await Promise.all(CHANNELS.map((channel) => queue.publish(channel, 'hello')));
  const owners = await Promise.all(CHANNELS.map((channel) => cluster.primary(channel)));
  const lost = cluster.nodes.at(-1);
  const others = CHANNELS.filter((_, index) => owners[index] !== lost);
  assert.ok(others.length > 0 && others.length < CHANNELS.length);
  return { cluster, queue, lost, others };
}

async function untilNoticed({ nodes }) {
  const knows = async (node) => /master,fail /.test(await node.call('CLUSTER', 'NODES'));
  for (const node of nodes.slice(0, -1)) await until(() => knows(node), 'the cluster notices');
}

describe('a Cluster shard', { concurrency: true }, () => {
  for (const [fault, isNoticed] of [
    ['kill', true],
    ['freeze', false],
  ]) {
    test(`is named after a ${fault} that the cluster ${isNoticed ? 'has' : 'has not'} noticed, and the channels of the others are shown`, async (t) => {
      const { cluster, queue, lost, others } = await clusterWithChannels(t, 'no', isNoticed);
      const namesShard = new RegExp(`shard at ${lost.address} \\(slots 10922-16383\\)`);

      await lost[fault]();
      if (isNoticed) await untilNoticed(cluster);

      const [health, channels, metrics, [service, summaries], stats, doctor] = await Promise.all([
        queue.health(),
        queue.channels(),
        queue.metrics(),
        startDashboard(t, cluster.url).then((each) =>
          Promise.all([
            callDashboard(each, 'health'),
            callDashboard(each, 'summaries', { channels: CHANNELS }),
          ]),
        ),
        runCommand(['stats', '--json'], { url: cluster.url }),
        runCommand(['doctor'], { url: cluster.url }),
      ]);
      assert.equal(health.status, 'degraded');
      assert.match(health.error, namesShard);
      assert.deepEqual(channels, others);
      assert.match(metrics, /^digiforce_queue_up 0$/m);
      assert.match(service.result.warning, namesShard);
      assert.deepEqual(
        summaries.result.rows.filter((row) => !row.error).map((row) => [row.name, row.waiting]),
        others.map((name) => [name, 1]),
      );
      assert.deepEqual([stats.code, Object.keys(JSON.parse(stats.stdout))], [1, others]);
      assert.match(stats.stderr, namesShard);
      assert.equal(doctor.code, 1);
      assert.match(doctor.stdout, namesShard);
    });
  }

  test('that takes the whole cluster with it makes health down, and is named, however far the others are', async (t) => {
    const { cluster, lost } = await clusterWithChannels(t, 'yes', true);
    const others = cluster.nodes.slice(0, -1);
    const links = await Promise.all(others.map(({ address }) => proxyForTest(t, `redis://${address}`)));
    const nodeAddressMap = Object.fromEntries(
      others.map(({ address }, at) => [address, `127.0.0.1:${links[at].port}`]),
    );
    const queue = await connectQueue(t, { url: cluster.url, nodeAddressMap });
    await queue.health();

    await lost.kill();
    const hasStopped = async (node) => /cluster_state:fail/.test(await node.call('CLUSTER', 'INFO'));
    for (const node of others) await until(() => hasStopped(node), 'the cluster stops');
    for (const link of links) link.delay(250);

    const { status, error } = await queue.health();
    assert.equal(status, 'down');
    assert.match(error, new RegExp(`shard at ${lost.address}.*CLUSTERDOWN`));
  });
});
