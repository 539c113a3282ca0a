// `startTestQueue` in programs of their own, so that it shows what they leave behind.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { startTestQueue } from 'digiforce-plugin-queue-adapter-redis/testing';
import { root } from '../../scripts/paths.mjs';
import { findRedisServer } from '../../scripts/redis.mjs';
import { startProgram } from '../support/processes.mjs';
import { queueError } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { startCluster } from '../support/topology.mjs';
import { until } from '../support/wait.mjs';
import { collect, HOUR } from './open.mjs';

const REDIS_SERVER = await findRedisServer();
const PROGRAM = join(import.meta.dirname, 'program.mjs');

function newFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), 'a b-'));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

function script(t, text) {
  const file = join(newFolder(t), 'server');
  writeFileSync(file, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return file;
}

/** Runs program.mjs with a temporary folder of its own. */
function start(t, args, env, options) {
  const TMPDIR = newFolder(t);
  const settings = { cwd: root, env: { REDIS_SERVER, TMPDIR, ...env }, timeout: 60_000, ...options };
  const running = startProgram(process.execPath, [PROGRAM, ...args], settings);
  t.after(() => running.child.kill('SIGKILL'));
  return Object.assign(running, { left: () => readdirSync(TMPDIR) });
}

/** Once the program has run its message: the id of the server's process, and the server's folder. */
async function serverOf(running) {
  await until(
    () => running.stdout.includes('\n'),
    () => `the program to report: ${running.stderr}`,
  );
  const { seen, ...server } = JSON.parse(running.stdout);
  assert.deepEqual(seen, ['failed', 'failed', 'done']);
  return server;
}

function isRunning(pid) {
  const { stdout } = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' });
  return /^\s*[^Z\s]/.test(stdout);
}

async function assertGone({ pid, folder }) {
  await until(() => !isRunning(pid) && !existsSync(folder), 'the server and its folder to go');
}

for (const ending of ['stop', 'close', 'exit']) {
  test(`the process ends by itself and leaves no server, after ${ending}`, async (t) => {
    const running = start(t, [ending]);
    const server = await serverOf(running);
    const { code, stderr } = await running.ended;
    assert.deepEqual([code, stderr], [0, '']);
    await assertGone(server);
  });
}

for (const [what, isGroup, isWrapped] of [
  ['the process', false, false],
  ['its whole group', true, false],
  ['a process whose REDIS_SERVER is a script', false, true],
]) {
  test(`no server outlives a SIGKILL of ${what}`, async (t) => {
    const env = isWrapped ? { REDIS_SERVER: script(t, `"${REDIS_SERVER}" "$@"\nexit`) } : {};
    const running = start(t, ['stay'], env, { detached: isGroup });
    const server = await serverOf(running);
    assert.ok(isRunning(server.pid) && existsSync(server.folder));
    process.kill(isGroup ? -running.child.pid : running.child.pid, 'SIGKILL');
    await assertGone(server);
  });
}

for (const faking of ['mock', 'globals']) {
  test(`it works under fake timers that are set before the import: ${faking}`, async (t) => {
    const running = start(t, ['stop', faking]);
    await serverOf(running);
    assert.deepEqual([(await running.ended).code, running.left()], [0, []]);
  });
}

test('it finds valkey-server on the path, and copes with a long temporary folder', async (t) => {
  const folder = newFolder(t);
  const TMPDIR = join(folder, 'long'.repeat(30));
  mkdirSync(TMPDIR);
  symlinkSync(
    script(t, `PATH="${process.env.PATH}" exec "${REDIS_SERVER}" "$@"`),
    join(folder, 'valkey-server'),
  );
  const running = start(t, ['stop'], { REDIS_SERVER: undefined, PATH: folder, TMPDIR });
  await assertGone(await serverOf(running));
});

test('without a server that starts, the error says what to do', async (t) => {
  for (const [env, ...patterns] of [
    [
      { REDIS_SERVER: undefined, PATH: newFolder(t) },
      /BINARY_NOT_FOUND/,
      /apt-get install redis-server/,
      /\{ url \}/,
    ],
    [{ REDIS_SERVER: '/no/such/server' }, /REDIS_SERVER is "\/no\/such\/server"/, /brew install redis/],
    [
      { REDIS_SERVER: script(t, 'echo "a library is missing" >&2; exit 1') },
      /did not start:\na library is missing/,
    ],
    [{ QUEUE_LEASE: 'long' }, /QUEUE_LEASE/],
  ]) {
    const running = start(t, ['stop'], env);
    const { code, stderr } = await running.ended;
    for (const pattern of patterns) assert.match(stderr, pattern);
    assert.deepEqual([code, running.left()], [1, []]);
  }
});

test("a blank url does not lead to the service's own server", async (t) => {
  const { url, client } = await redisForTest(t);
  const running = start(t, ['stay'], { QUEUE_ADAPTER_REDIS_URL: url, TEST_URL: ' ' });
  await serverOf(running);
  assert.deepEqual(await client.keys('*'), []);
});

async function leaveKeys({ queue, advance }) {
  for (const name of ['a', 'b', 'c', '{tagged}']) {
    const channel = queue.channel(name, { keep: HOUR });
    collect(channel, (message) => message === 'done' || Promise.reject(new Error('dead')));
    await channel.schedule('tick', { every: HOUR });
    await Promise.all(['done', 'dead'].map((message) => channel.publish(message, { group: 'acme' })));
  }
  await advance(1000);
}

test('with a url, stop removes its own keys and no others', async (t) => {
  const { url, client } = await redisForTest(t);
  await client.set('app*:{theirs}', '1');
  const [first, second] = await Promise.all([1, 2].map(() => startTestQueue({ url, prefix: 'app*:' })));
  t.after(() => Promise.all([first.stop(), second.stop()]));
  await Promise.all([first, second].map(leaveKeys));
  const countOf = async ({ prefix }) =>
    (await client.keys('*')).filter((key) => key.startsWith(prefix)).length;

  await first.stop();
  assert.deepEqual([await countOf(first), (await countOf(second)) > 0], [0, true]);
  await second.queue.close();
  await second.stop();
  assert.deepEqual(await client.keys('*'), ['app*:{theirs}']);
});

test('on a Cluster, stop removes the keys of every shard', async (t) => {
  const cluster = await startCluster();
  t.after(() => cluster.dispose());
  const started = await startTestQueue({ url: cluster.url });
  const count = async () => Promise.all(cluster.nodes.map((node) => node.call('DBSIZE')));
  await leaveKeys(started);
  for (let at = 0; (await count()).includes(0); at++) await started.queue.publish(`more-${at}`, 'hello');
  await started.stop();
  assert.deepEqual(await count(), [0, 0, 0]);
});

test('wrong options are refused by name', async (t) => {
  const { url } = await redisForTest(t);
  await assert.rejects(startTestQueue(url), queueError('INVALID_OPTION', '{ url }'));
  await assert.rejects(startTestQueue({ url, prefx: 'a' }), queueError('INVALID_OPTION', 'prefx'));
  await assert.rejects(startTestQueue({ url, prefix: {} }), queueError('INVALID_OPTION', 'prefix'));
});
