// One page stays open, and is never reloaded, while the servers behind it fail and come back.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { freePort } from '../../../scripts/redis.mjs';
import { browserForFile, CHROMIUM, openPage } from '../../support/browser.mjs';
import { createAuthority, tlsArgs } from '../../support/certificates.mjs';
import { disposeAfter } from '../../support/cleanup.mjs';
import { startDashboard } from '../../support/command.mjs';
import { range } from '../../support/lists.mjs';
import { connectQueue, publishAll } from '../../support/queue.mjs';
import { redisForTest } from '../../support/redis.mjs';
import { startCluster, startSentinel } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';

const browser = await browserForFile();

describe('an open dashboard', { concurrency: true, skip: CHROMIUM.skip }, () => {
  test('is stale while Sentinel has no primary, and then reads and changes the new one', async (t) => {
    const topology = disposeAfter(t, await startSentinel({ replicas: 1, sentinels: 1 }));
    const [primary, replica] = topology.nodes;
    const [sentinel] = topology.sentinels;
    // Without a quorum the failover waits until the page has been seen to be stale.
    await sentinel.call('SENTINEL', 'SET', 'queue', 'quorum', 2);
    const queue = await connectQueue(t, { url: topology.url, waitReplicas: 1 });
    await publishAll(queue, 'mail', range(3));
    const { open, tile, banner, button, untilText } = await openPage(t, browser);
    await open(await startDashboard(t, topology.url), { channel: 'mail' });
    await untilText('3', tile('Waiting'));

    await primary.kill();
    await untilText('The figures are stale', banner('Redis is not answering'));
    await sentinel.call('SENTINEL', 'SET', 'queue', 'quorum', 1);
    assert.equal(await topology.primary(), replica);

    await replica.call('XADD', 'mail', '*', 'content', '3', 'options', '{}');
    await untilText('4', tile('Waiting'));
    await untilText('Live ·');
    await button('Pause').click();
    await until(async () => (await queue.stats('mail').catch(() => ({}))).paused, 'the pause');
  });

  test('names a lost Cluster shard, marks its channels, and keeps the others live', async (t) => {
    const cluster = disposeAfter(t, await startCluster({ args: ['--cluster-require-full-coverage', 'no'] }));
    const queue = await connectQueue(t, { url: cluster.url });
    const channels = range(9).map((index) => `mail-${index}`);
    await Promise.all(channels.map((channel) => queue.publish(channel, 'hello')));
    const owners = await Promise.all(channels.map((channel) => cluster.primary(channel)));
    const lost = cluster.nodes.at(-1);
    const [gone, kept] = [true, false].map((isLost) =>
      channels.find((_, index) => (owners[index] === lost) === isLost),
    );
    const { open, row, banner, untilText } = await openPage(t, browser);
    await open(await startDashboard(t, cluster.url));
    await untilText('1–9 of 9.');

    await lost.kill();
    await banner(`shard at ${lost.address}`).waitFor();
    await untilText('unreadable', row(gone));
    await publishAll(queue, kept, range(776));
    await untilText('777', row(kept));

    await lost.restart();
    await untilText('Live ·');
    await row('unreadable').first().waitFor({ state: 'detached' });
  });

  test('works over TLS, and names a certificate that is no longer trusted', async (t) => {
    const [authority, stranger] = [createAuthority(), createAuthority()].map((each) => disposeAfter(t, each));
    const port = await freePort();
    const { url, client } = await redisForTest(t, { args: tlsArgs(port, authority) });
    async function presentCertificateOf(issuer) {
      const { certFile, keyFile } = issuer.issue('renewed');
      await client.sendCommand(['CONFIG', 'SET', 'tls-cert-file', certFile, 'tls-key-file', keyFile]);
      await client.sendCommand(['CLIENT', 'KILL', 'TYPE', 'normal']);
    }
    const queue = await connectQueue(t, { url });
    await publishAll(queue, 'mail', range(3));
    const { open, tile, banner, untilText } = await openPage(t, browser);
    const env = { QUEUE_TLS_CA_FILE: authority.caFile };
    await open(await startDashboard(t, `rediss://127.0.0.1:${port}`, { env }), { channel: 'mail' });
    await untilText('3', tile('Waiting'));

    await presentCertificateOf(stranger);
    await untilText('certificate', banner('TLS to Redis has failed'));
    await presentCertificateOf(authority);
    await queue.publish('mail', 3);
    await untilText('4', tile('Waiting'));
    await untilText('Live ·');
  });
});
