// URLs and topologies that node-redis reaches, with it as the control. Certificates and host names have their own files.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { inspect } from 'node:util';
import { createCluster, createSentinel } from 'redis';
import { createAuthority } from '../../support/certificates.mjs';
import { afterAdapters, disposeAfter } from '../../support/cleanup.mjs';
import { runCommand } from '../../support/command.mjs';
import { messagesOf, record, untilAttempts } from '../../support/handlers.mjs';
import { untilNoMessages } from '../../support/inspect.mjs';
import { logged } from '../../support/logs.mjs';
import { connectQueue, createQueue, queueError, withVariables } from '../../support/queue.mjs';
import { connectClient, redisForFile } from '../../support/redis.mjs';
import { TopologyNode } from '../../support/topology-node.mjs';
import { startCluster } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';
import { bothReach, bothRefuse, outcomeOf, startFront } from './control.mjs';
import { refused, roundTrip } from './connecting.mjs';

const authority = createAuthority();
after(() => authority.dispose());
const { ca } = authority;
const identity = authority.issue('front');

const open = await redisForFile();
const locked = await redisForFile({ password: 'hunter2' });
const [address, lockedAddress] = [open, locked].map(({ port }) => `127.0.0.1:${port}`);
for (const { client } of [open, locked])
  await client.sendCommand(['ACL', 'SETUSER', 'worker', 'on', 'nopass', 'allkeys', 'allchannels', '+@all']);

describe('a URL that node-redis takes', () => {
  for (const [what, url, database = 0] of [
    ['a database given twice', `redis://${address}/3?db=3`, 3],
    ['a user without a password', `redis://worker@${address}`],
    ['the same where others need one', `redis://worker@${lockedAddress}`],
    ['the default user without a password', `redis://default@${address}`],
    ['a password for a default user who needs none', `redis://default:any@${address}`],
    ['a fragment', `redis://${address}/4#jobs`, 4],
    ['a fragment after the query', `redis://${address}/5?db=5#jobs`, 5],
    ['tls=false', `redis://${address}?tls=false`],
    ['a family that an IP address does not have', `redis://${address}?family=6`],
  ]) {
    test(`works with ${what}`, async (t) => {
      const { queue, channel } = await bothReach(t, { url });
      const client = await connectClient(t, url, { database });
      assert.deepEqual([await client.exists(channel), logged(queue.logs, 'warn')], [1, []]);
    });
  }

  test('warns once of unknown parameters, without their values', async (t) => {
    const { queue } = await bothReach(t, {
      url: `redis://:hunter2@${lockedAddress}?timeout=5s&token=a@hunter2`,
    });
    const [warning, ...more] = logged(queue.logs, 'warn');
    assert.deepEqual([/ignores timeout=\*+, token=\*+ in/.test(warning), more], [true, []], warning);
    assert.doesNotMatch(inspect(queue.logs), /hunter2/);
  });

  test("keeps TLS and its verification, whatever other clients' parameters say", async (t) => {
    const { port } = await startFront(t, open.port, { tls: identity });
    const url = `rediss://127.0.0.1:${port}?ssl_cert_reqs=none&tls=false`;
    const { queue } = await bothReach(t, { url, tls: { ca } });
    assert.equal(logged(queue.logs, 'warn', /tls=false, ssl_cert_reqs=/).length, 1);
    await bothRefuse(t, { url }, 'TLS_FAILED');
  });

  test('is refused for a user who does not exist, without the word', async (t) => {
    assert.doesNotMatch(
      await bothRefuse(t, { url: `redis://hunter3@${lockedAddress}` }, 'AUTH_FAILED'),
      /hunter3/,
    );
  });
});

describe("another client's URL", () => {
  test('works with valkey://, a password alone, and credentials in the query', async (t) => {
    for (const url of [
      `valkey://${address}`,
      `redis://hunter2@${lockedAddress}`,
      `redis://${lockedAddress}?password=hunter2`,
      `redis://${lockedAddress}?username=worker`,
    ])
      await roundTrip(t, { url });
  });

  test("may have an @ in the query's credentials, wherever they stand", (t) => {
    // A cluster has no database 1, so this is refused by its right reading, and nothing is dialled.
    for (const query of ['ssl=false&password=a@hunter2', 'Password=a@hunter2', 'family=4&username=a@b'])
      assert.throws(
        () => createQueue(t, { url: `redis+cluster://${address}/1?${query}` }),
        queueError('INVALID_URL', /only database 0/),
      );
  });

  test('has TLS with valkeys://, tls=true or ssl=True', async (t) => {
    const { port } = await startFront(t, open.port, { tls: identity });
    for (const [scheme, query] of [
      ['valkeys', ''],
      ['redis', '?tls=true'],
      ['redis', '/0?ssl=True'],
    ])
      await roundTrip(t, { url: `${scheme}://127.0.0.1:${port}${query}`, tls: { ca } });
  });

  test('is refused when it is ambiguous, or to ignore a parameter could weaken security', (t) => {
    for (const [url, cause] of [
      [`redis://${address}/1?db=2`, /two different databases/],
      [`redis://${address}?tls=hunter2`, /tls must be true or false/],
      [`redis://${address}?sslmode=require`, /sslmode.*weaken/],
      [`redis://${address}?ssl_cert_reqs=required`, /ssl_cert_reqs.*weaken/],
      [`rediss://${address}?ssl_ca_certs=/hunter2.pem`, /ssl_ca_certs.*QUEUE_TLS_/],
      [`rediss://${address}?sni=hunter2`, /sni.*weaken/],
    ])
      assert.throws(() => createQueue(t, { url }), queueError('INVALID_URL', cause, /^(?!.*hunter2)/s));
  });
});

/** A port of the test's own where no Redis is: what a node behind NAT announces. */
async function deadEnd(t, host = '127.0.0.1', port = 0) {
  const listener = createServer((socket) => socket.destroy());
  await once(listener.listen(port, host), 'listening');
  afterAdapters(t, () => listener.close());
  return listener.address().port;
}

describe('a plain URL at a Cluster with one shard', { concurrency: true }, () => {
  test('works through a proxy, and refuses the names that any Cluster does', async (t) => {
    const args = ['--cluster-announce-ip', '127.0.0.1', '--cluster-announce-port', await deadEnd(t)];
    const { nodes } = disposeAfter(t, await startCluster({ shards: 1, args }));
    const url = `redis://127.0.0.1:${(await startFront(t, nodes[0].port)).port}`;
    const { queue } = await bothReach(t, { url });
    const invalid = queueError('INVALID_ARGUMENT', /hash tag/);
    await assert.rejects(queue.publish('close}only', 'hello'), invalid);
    assert.throws(() => record(queue, 'close}only'), invalid);

    const early = createQueue(t, { url });
    record(early, 'close}only');
    const attempts = record(early, 'mail');
    await early.connect();
    await early.publish('mail', 'hello');
    await untilAttempts(attempts, 1);
    assert.equal(logged(early.logs, 'error', /not subscribed.*hash tag/).length, 1);
  });

  test('follows a failover through a proxy, when it can reach no announced address', async (t) => {
    const host = '127.0.0.3';
    const args = ['--cluster-announce-hostname', host, '--cluster-preferred-endpoint-type', 'hostname'];
    const cluster = disposeAfter(t, await startCluster({ shards: 1, replicas: 1, args }));
    for (const { port } of cluster.nodes) await deadEnd(t, host, port);
    const front = await startFront(t, cluster.nodes[0].port);
    const { queue, channel } = await roundTrip(t, {
      url: `redis://127.0.0.1:${front.port}`,
      publishTimeout: 20_000,
    });
    front.target = (await cluster.switchOver(channel)).port;
    await queue.publish(channel, 'after');
    await untilNoMessages(queue, channel);
  });

  test("follows a failover, when the URL's node has become a replica and when the primary is gone", async (t) => {
    const cluster = disposeAfter(t, await startCluster({ shards: 1, replicas: 1 }));
    const [first, second] = cluster.nodes;
    const queue = await connectQueue(t, { url: `redis://${first.address}` });
    const attempts = record(queue, 'mail');
    const pass = async (adapter, message) => {
      await adapter.publish('mail', message);
      await until(() => messagesOf(attempts).includes(message), `${message} arrives`);
      await untilNoMessages(adapter, 'mail');
    };
    await pass(queue, 'before');
    await cluster.switchOver('mail');
    await pass(queue, 'demoted');
    await until(async () => (await second.call('CLUSTER', 'SLOTS'))[0].length === 4, 'the replica is listed');

    const other = await connectQueue(t, { url: `redis://${second.address}` });
    await second.kill();
    await first.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
    await pass(other, 'gone');
  });
});

describe('a Cluster', { concurrency: true }, () => {
  const controlOf = (url, { tls, nodeAddressMap }) => {
    const socket = { ...(tls && { tls: true, ...tls }), reconnectStrategy: false };
    return outcomeOf(
      createCluster({
        rootNodes: [{ url: url.replace('+cluster', '') }],
        defaults: { socket },
        nodeAddressMap,
      }),
    );
  };

  test("that announces IP addresses is verified by its seed's name, or by servername", async (t) => {
    const args = ['--cluster-announce-ip', '127.0.0.1'];
    const { nodes } = disposeAfter(
      t,
      await startCluster({ shards: 1, authority, hosts: 'DNS:localhost', args }),
    );
    const [byName, byAddress] = ['localhost', '127.0.0.1'].map(
      (host) => `rediss+cluster://${host}:${nodes[0].port}`,
    );
    const tls = { ca, servername: 'localhost' };
    assert.equal(await controlOf(byAddress, { tls }), 'reached');
    await roundTrip(t, { url: byAddress, tls });
    await roundTrip(t, { url: byName, tls: { ca } });
    await refused(t, { url: byAddress, tls: { ca } }, queueError('TLS_FAILED', /tls\.servername/));
  });

  test('behind NAT is reached through an address map, which the error names', async (t) => {
    const port = await deadEnd(t);
    const args = ['--cluster-announce-ip', '127.0.0.1', '--cluster-announce-port', port];
    const { url, nodes } = disposeAfter(t, await startCluster({ shards: 1, args }));
    assert.match(await refused(t, { url }, queueError('CONNECTION_FAILED')), /nodeAddressMap/);
    const nodeAddressMap = { [`127.0.0.1:${port}`]: { host: 'localhost', port: nodes[0].port } };
    assert.equal(await controlOf(url, { nodeAddressMap }), 'reached');
    const { channel } = await roundTrip(t, { url, nodeAddressMap });
    const env = { QUEUE_NODE_ADDRESS_MAP: `[::1]:1=localhost:1, 127.0.0.1:${port} = ${nodes[0].address},` };
    assert.match((await runCommand(['stats'], { url, env })).stdout, new RegExp(channel));
  });

  test('refuses an address map or a family that is wrong, by name', (t) => {
    const build = (options, variables = {}) =>
      withVariables(variables, () => createQueue(t, { url: open.url, ...options }));
    for (const nodeAddressMap of [
      () => {},
      { 'a:1': 'b' },
      { a: 'b:1' },
      { 'a:1': { host: 'b' } },
      { 'a:1': 'b:0' },
    ])
      assert.throws(() => build({ nodeAddressMap }), queueError('INVALID_OPTION', 'nodeAddressMap must'));
    assert.throws(
      () => build({}, { QUEUE_NODE_ADDRESS_MAP: 'a:1' }),
      queueError('INVALID_OPTION', 'QUEUE_NODE_ADDRESS_MAP must'),
    );
    assert.throws(() => build({ family: 5 }), queueError('INVALID_OPTION', 'family must'));
    assert.throws(
      () => build({}, { QUEUE_FAMILY: 'six' }),
      queueError('INVALID_OPTION', 'QUEUE_FAMILY must'),
    );
  });
});

test('a Sentinel behind NAT, with a password of its own', async (t) => {
  // Another server, which the Sentinel reaches and which refuses the primary's password.
  const announced = open.port;
  const configFile = join(open.dir, 'sentinel.conf');
  writeFileSync(configFile, `sentinel monitor main 127.0.0.1 ${announced} 1\n`);
  const sentinel = disposeAfter(
    t,
    await TopologyNode.start({ configFile, password: 'watch', args: ['--sentinel'] }),
  );
  const own = authority.craft('localhost', { issuer: 'self' });
  const secureSentinel = await startFront(t, sentinel.port, { tls: own });
  const securePrimary = await startFront(t, locked.port, { tls: identity });
  const deployment = (scheme, { port }, query, primary) => ({
    url: `${scheme}+sentinel://:hunter2@localhost:${port}/main?sentinelPassword=watch${query}`,
    nodeAddressMap: { [`127.0.0.1:${announced}`]: `127.0.0.1:${primary.port}` },
  });

  await t.test('and TLS of its own', async (t) => {
    const control = createSentinel({
      name: 'main',
      sentinelRootNodes: [{ host: 'localhost', port: secureSentinel.port }],
      sentinelClientOptions: { password: 'watch', socket: { tls: true, ca: own.cert } },
      nodeClientOptions: { password: 'hunter2', socket: { tls: true, ca } },
      nodeAddressMap: { [`127.0.0.1:${announced}`]: { host: '127.0.0.1', port: securePrimary.port } },
    });
    assert.equal(await outcomeOf(control), 'reached');
    const options = { ...deployment('rediss', secureSentinel, '', securePrimary), tls: { ca } };
    await roundTrip(t, { ...options, sentinelTls: { ca: own.cert } });
    await refused(t, options, queueError('TLS_FAILED', /at the sentinel.*sentinelTls/));
    await withVariables({ QUEUE_SENTINEL_TLS_CA_FILE: own.certFile }, () =>
      createQueue(t, options),
    ).connect();
  });

  await t.test('and no TLS, before a primary that has it', async (t) => {
    await roundTrip(t, {
      ...deployment('rediss', sentinel, '&sentinelTls=false', securePrimary),
      tls: { ca },
    });
  });

  await t.test('and TLS, before a primary that has none', async (t) => {
    await roundTrip(t, {
      ...deployment('redis', secureSentinel, '&sentinelTls=true', locked),
      tls: { ca: own.cert },
    });
    const said = await refused(
      t,
      deployment('redis', secureSentinel, '', locked),
      queueError('CONNECTION_FAILED'),
    );
    assert.match(said, /sentinelTls=true/);
  });
});
