import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { freePort } from '../../../scripts/redis.mjs';
import { createAuthority, tlsArgs } from '../../support/certificates.mjs';
import { disposeAfter } from '../../support/cleanup.mjs';
import { runCommand } from '../../support/command.mjs';
import { messagesOf, record } from '../../support/handlers.mjs';
import { logged } from '../../support/logs.mjs';
import { runNode } from '../../support/processes.mjs';
import { connectQueue, createQueue, queueError } from '../../support/queue.mjs';
import { blockedReaders, redisForFile, redisForTest, uniqueChannel } from '../../support/redis.mjs';
import { startCluster, startSentinel } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';
import { refused, roundTrip } from './connecting.mjs';

const authority = createAuthority();
const stranger = createAuthority();
after(() => [authority, stranger].forEach((each) => each.dispose()));
const trusting = { ca: authority.ca };

/** A server whose `url` has no TLS, and whose `tlsUrl` has. */
async function withTlsPort(open, { args = [], ...options } = {}) {
  const tlsPort = await freePort();
  const server = await open({ args: [...tlsArgs(tlsPort, authority, options), ...args] });
  return Object.assign(server, { tlsPort, tlsUrl: `rediss://127.0.0.1:${tlsPort}` });
}

const tlsServer = (t, options) => withTlsPort((settings) => redisForTest(t, settings), options);

/** For the tests that neither change their server nor count on it. */
const shared = await withTlsPort(redisForFile);

// A process of its own, since the settings under test are read from the environment.
const CONNECT_AND_PUBLISH = `
  const { RedisQueueAdapter } = require('digiforce-plugin-queue-adapter-redis');
  const queue = new RedisQueueAdapter({ connectionRetryMaxAttempts: 0 });
  queue.connect()
    .then(() => queue.publish('mail', 'hello'))
    .then(() => console.log('stored'), (error) => console.log(error.code))
    .finally(() => queue.close());`;

async function outcomeWith(url, env) {
  const { stdout } = await runNode(['-e', CONNECT_AND_PUBLISH], {
    env: { QUEUE_ADAPTER_REDIS_URL: url, ...env },
  });
  return stdout.trim();
}

describe('TLS', { concurrency: true }, () => {
  test('trusts a private CA, by address and by host name', async (t) => {
    const { tlsUrl, tlsPort } = shared;
    await roundTrip(t, { url: tlsUrl, tls: trusting });
    await roundTrip(t, { url: `rediss://localhost:${tlsPort}`, tls: { ca: stranger.ca + authority.ca } });
  });

  test('works with a server that speaks only TLS 1.2', async (t) => {
    const { tlsUrl } = await tlsServer(t, { args: ['--tls-protocols', 'TLSv1.2'] });
    await roundTrip(t, { url: tlsUrl, tls: trusting });
  });

  test("trusts the system's roots, unless a CA is given in their place", async () => {
    const { tlsUrl, client } = shared;
    const roots = { SSL_CERT_FILE: authority.caFile };
    assert.equal(await outcomeWith(tlsUrl, roots), 'stored');
    assert.equal(await outcomeWith(tlsUrl, { ...roots, QUEUE_TLS_CA_FILE: stranger.caFile }), 'TLS_FAILED');
    assert.equal(await client.xLen('mail'), 1);
  });

  test('refuses an untrusted certificate by default, and names the setting that would trust it', async (t) => {
    const { tlsUrl } = shared;
    const untrusted = queueError('TLS_FAILED', /certificate/, /QUEUE_TLS_CA_FILE/);
    await refused(t, { url: tlsUrl }, untrusted);
    await refused(t, { url: tlsUrl, tls: { ca: stranger.ca } }, untrusted);
  });

  test('refuses a trusted certificate that is for another host', async (t) => {
    const { tlsUrl } = await tlsServer(t, { hosts: 'DNS:redis.invalid' });
    await refused(t, { url: tlsUrl, tls: trusting }, queueError('TLS_FAILED', /certificate/, /name/i));
  });

  test('presents a client certificate, from options and from files', async (t) => {
    const { tlsUrl } = await tlsServer(t, { clientCertificates: true });
    const { cert, key, certFile, keyFile } = authority.issue('client');
    await roundTrip(t, { url: tlsUrl, tls: { ...trusting, cert, key } });

    const env = {
      QUEUE_TLS_CA_FILE: authority.caFile,
      QUEUE_TLS_CERT_FILE: certFile,
      QUEUE_TLS_KEY_FILE: keyFile,
    };
    assert.equal(await outcomeWith(tlsUrl, env), 'stored');
    const { code, stdout, stderr } = await runCommand(['stats'], { url: tlsUrl, env });
    assert.equal(code, 0, stderr);
    assert.match(stdout, /mail/);
  });

  test('says so when the server wants a client certificate, or does not trust the one given', async (t) => {
    const { tlsUrl } = await tlsServer(t, { clientCertificates: true });
    const { cert, key } = stranger.issue('client');
    await refused(t, { url: tlsUrl, tls: trusting }, queueError('TLS_FAILED', /certificate/i));
    await refused(
      t,
      { url: tlsUrl, tls: { ...trusting, cert, key } },
      queueError('TLS_FAILED', /certificate/i),
    );
  });

  test('refuses settings that are no PEM text or do not belong together, without showing a key', async (t) => {
    const { tlsUrl: url } = shared;
    const { cert, key } = authority.issue('mismatched');
    const secret = key.split('\n')[1];
    for (const [tls, cause] of [
      [{ ca: authority.caFile }, /tls\.ca/],
      [{ ...trusting, cert }, /key/],
      [{ ...trusting, key }, /cert/],
      [{ ...trusting, cert: key, key: cert }, /tls\.(cert|key)/],
      [{ ...trusting, cert: stranger.ca, key }, /key/i],
    ]) {
      const isClear = (error) =>
        queueError('INVALID_OPTION', cause)(error) && !error.message.includes(secret);
      assert.throws(() => createQueue(t, { url, tls }), isClear);
    }
  });

  test('points to the other scheme when the port and the URL disagree about TLS', async (t) => {
    const { port, tlsPort } = shared;
    const once = { connectionRetryMaxAttempts: 0 };
    const failed = queueError('CONNECTION_FAILED');
    const [withoutTls, withTls] = await Promise.all([
      refused(t, { ...once, url: `redis://127.0.0.1:${tlsPort}` }, failed),
      refused(t, { ...once, url: `rediss://127.0.0.1:${port}`, tls: trusting }, failed),
    ]);
    assert.match(withoutTls, /takes rediss:\/\//);
    assert.match(withTls, /takes redis:\/\//);
  });

  test('ends a blocked read at unsubscribe, and carries a large message after a restart', async (t) => {
    const server = await tlsServer(t);
    const queue = await connectQueue(t, { url: server.tlsUrl, tls: trusting });
    const channel = uniqueChannel();
    record(queue, channel);
    await until(async () => (await blockedReaders(server.client)) === 1, 'the read blocks');
    queue.unsubscribe(channel);
    await until(async () => (await blockedReaders(server.client)) === 0, 'the read has ended');
    assert.deepEqual(logged(queue.logs, 'warn'), []);

    const attempts = record(queue, channel);
    await server.stop('SIGKILL');
    await server.start();
    const large = 'x'.repeat(2 << 20);
    await queue.publish(channel, large);
    await until(() => attempts.length > 0, 'the message arrives');
    assert.ok(messagesOf(attempts)[0] === large);
  });

  test('covers the Sentinels and the primary that they name', async (t) => {
    const options = { authority, replicas: 0, sentinels: 1, password: 'data', sentinelPassword: 'watch' };
    const { url } = disposeAfter(t, await startSentinel(options));
    assert.match(url, /^rediss\+sentinel:/);
    await roundTrip(t, { url, tls: trusting });
    await refused(t, { url }, queueError('TLS_FAILED', /certificate/));
  });

  test('covers every shard of a cluster, through a redirect too', async (t) => {
    const cluster = disposeAfter(t, await startCluster({ shards: 2, authority, password: 'data' }));
    assert.match(cluster.url, /^rediss\+cluster:/);
    const { queue, channel } = await roundTrip(t, { url: cluster.url, tls: trusting });
    const owner = await cluster.migrateSlot(channel);
    await queue.drain();
    await queue.publish(channel, 'moved');
    assert.equal(await owner.call('XLEN', channel), 1);
    await refused(t, { url: cluster.url }, queueError('TLS_FAILED', /certificate/));
  });

  test('verifies the host names that a cluster announces', async (t) => {
    const args = [
      '--cluster-announce-hostname',
      'localhost',
      '--cluster-preferred-endpoint-type',
      'hostname',
    ];
    // One shard, since the nodes learn each other's names at their own pace.
    const cluster = disposeAfter(
      t,
      await startCluster({ shards: 1, authority, hosts: 'DNS:localhost', args }),
    );
    await roundTrip(t, { url: cluster.url.replaceAll('127.0.0.1', 'localhost'), tls: trusting });
  });
});
