import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { startRedis } from '../../../scripts/redis.mjs';
import { disposeAfter } from '../../support/cleanup.mjs';
import { createQueue, queueError } from '../../support/queue.mjs';
import { connectClient, redisForFile, redisForTest } from '../../support/redis.mjs';
import { refused, roundTrip } from './connecting.mjs';

const PASSWORD = 'p@ss:w/ö#rd?,%20 +&=';
const USER = 'app@corp:eu';
const USER_PASSWORD = 's3cr/et@';
const escaped = encodeURIComponent(PASSWORD);
const login = `${encodeURIComponent(USER)}:${encodeURIComponent(USER_PASSWORD)}`;

const dir = mkdtempSync(join(tmpdir(), 'queue socket-'));
const socket = join(dir, 'redis.sock');
const redis = await redisForFile({ password: PASSWORD, args: ['--unixsocket', socket] });
const address = `127.0.0.1:${redis.port}`;
await redis.client.sendCommand([
  'ACL',
  'SETUSER',
  USER,
  'on',
  `>${USER_PASSWORD}`,
  'allkeys',
  'allchannels',
  '+@all',
]);
await redis.client.sendCommand([
  'ACL',
  'SETUSER',
  'raw',
  'on',
  '>a@b:c+d',
  'allkeys',
  'allchannels',
  '+@all',
]);
after(() => rmSync(dir, { recursive: true, force: true }));

/** The databases that hold the channel's stream. */
async function databasesOf(t, channel) {
  const client = await connectClient(t, redis.url, { password: PASSWORD });
  const holders = [];
  for (let database = 0; database < 16; database++) {
    await client.select(database);
    if (await client.exists(channel)) holders.push(database);
  }
  return holders;
}

/** Starts a server on an address that not every machine has to give. Where it has not, skips the test. */
async function startAt(t, host, options = {}) {
  const probe = createServer().listen(options.port ?? 0, host);
  try {
    await once(probe, 'listening');
  } catch (error) {
    return t.skip(`${host} cannot be bound here: ${error.code}`);
  }
  await once(probe.close(), 'close');
  return disposeAfter(t, await startRedis({ ...options, args: ['--bind', host, ...(options.args ?? [])] }));
}

describe('a URL as people paste it', { concurrency: true }, () => {
  const socketPath = encodeURI(socket);
  for (const [what, url, database] of [
    ['a user and a password with percent-escapes', `redis://${login}@${address}`, 0],
    ['a password alone', `redis://:${escaped}@${address}`, 0],
    ['the default user by name', `redis://default:${escaped}@${address}`, 0],
    ['a password whose @, : and + are not escaped', `redis://raw:a@b:c+d@${address}`, 0],
    ['a database number', `redis://${login}@${address}/7`, 7],
    ['a trailing slash', `redis://${login}@${address}/`, 0],
    ['a host name', `redis://${login}@localhost:${redis.port}/1`, 1],
    ['spaces around it and a scheme in capitals', `  REDIS://${login}@${address}/2\n`, 2],
    ['a Unix socket', `redis+unix://${login}@${socketPath}`, 0],
    ['a Unix socket with a database', `unix://:${escaped}@${socketPath}?db=3`, 3],
  ]) {
    test(`works with ${what}`, async (t) => {
      const { channel } = await roundTrip(t, { url });
      assert.deepEqual(await databasesOf(t, channel), [database]);
    });
  }

  test('works with an IPv6 address', async (t) => {
    const server = await startAt(t, '::1');
    if (server) await roundTrip(t, { url: `redis://[::1]:${server.port}/1` });
  });

  // An address of the test's own, so that the default ports never lead to a server that somebody else runs.
  test('means port 6379 when it has none, and 26379 for a Sentinel', async (t) => {
    const host = `127.77.${randomInt(256)}.${randomInt(1, 255)}`;
    if (!(await startAt(t, host, { port: 6379, args: ['--protected-mode', 'no'] }))) return;
    await roundTrip(t, { url: `redis://${host}` });

    const configFile = join(dir, 'sentinel.conf');
    writeFileSync(configFile, `sentinel monitor main ${host} 6379 1\n`);
    if (!(await startAt(t, host, { port: 26379, configFile, args: ['--sentinel'] }))) return;
    await roundTrip(t, { url: `redis+sentinel://${host}/main` });
  });
});

describe('a URL that cannot work', { concurrency: true }, () => {
  for (const [what, url, cause] of [
    ['no scheme', `:hunter2@${address}`, /redis:\/\//],
    ['another scheme', `http://:hunter2@${address}`, /redis:\/\//],
    ['a port out of range', 'redis://:hunter2@127.0.0.77:70000', /port/],
    ['a database that is no number', `redis://:hunter2@${address}/jobs`, /database/],
    ['several hosts and a plain scheme', `redis://:hunter2@${address},${address}`, /redis\+cluster/],
    ['a Sentinel and no master name', `redis+sentinel://:hunter2@${address}`, /master/],
    ['a database on Cluster', `redis+cluster://:hunter2@${address}/2`, /database/],
  ]) {
    test(`is refused at once when it has ${what}, without its password`, (t) => {
      assert.throws(() => createQueue(t, { url }), queueError('INVALID_URL', cause, /^(?!.*hunter2)/s));
    });
  }

  for (const [what, credentials] of [
    ['a wrong password', ':hunter2@'],
    ['a wrong password for a user', 'raw:hunter2@'],
    ['an unknown user', 'nobody:hunter2@'],
    ['no password', ''],
  ]) {
    test(`says so when it has ${what}`, async (t) => {
      const url = `redis://${credentials}${address}`;
      const said = await refused(t, { url }, queueError('AUTH_FAILED', /password/i, address));
      assert.doesNotMatch(said, /hunter2/);
    });
  }

  test('says so when it has a password and the server has none', async (t) => {
    const open = await redisForTest(t);
    const url = `redis://:hunter2@127.0.0.1:${open.port}`;
    assert.doesNotMatch(await refused(t, { url }, queueError('AUTH_FAILED', /password/i)), /hunter2/);
  });

  test('says so when the server has no such database', async (t) => {
    await refused(t, { url: `redis://${login}@${address}/99` }, { message: /DB index is out of range/ });
  });

  test('names a Unix socket that is not there', async (t) => {
    const url = `redis+unix://${encodeURI(dir)}/missing.sock`;
    await refused(t, { url }, queueError('CONNECTION_FAILED', 'missing.sock'));
  });

  test('gives the right scheme when a cluster URL leads to a single server', async (t) => {
    await refused(
      t,
      { url: `redis+cluster://${login}@${address}` },
      { message: /not .*cluster|cluster support disabled/is },
    );
  });
});
