// One running app goes through its whole life, so each test starts where the one before it ended.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { logged } from '../../support/logs.mjs';
import { redisForFile, serverConnections, streamEntries } from '../../support/redis.mjs';
import { createDatabase, createSite, PLUGIN, PROBE_CHANNEL, TARBALL } from './site.mjs';

const redis = await redisForFile();
const site = await createSite(redis.url, { npm: false });
after(() => site.dispose());
let host;
before(async () => (host = await site.quickstart()));

const setIdle = (idle) => host.run((_, probe, idle) => void (probe.idle = idle), idle);
const setVariable = (name, value) =>
  host.run((_, __, name, value) => void (process.env[name] = value), name, value);
const isEnabled = () => host.run((app, _, name) => Boolean(app.pm.get(name)?.enabled), PLUGIN);
const readers = async () => (await serverConnections(redis.client)).filter(({ cmd }) => cmd === 'xreadgroup');
const connections = async () => (await serverConnections(redis.client)).length - 1;

/** Runs a job, and checks that the plugins of the present load ran it, and whether it went through Redis. */
async function assertServes(name, { redis: throughRedis = true } = {}) {
  await host.publish({ name });
  await host.waitForEvent('finished', name);
  const generation = await host.run((app) => app.pm.get('probe').generation);
  const runs = host.eventsOf('started', name).map((run) => [run.generation, 'messageId' in run]);
  assert.deepEqual(runs, [[generation, throughRedis]]);
}

async function assertOneConsumer(name) {
  await assertServes(name);
  await host.until(async () => (await readers()).length === 1, 'one reading connection');
}

test('pm add puts the package into a running app, which keeps its memory queue', async () => {
  await host.command('pm', 'add', TARBALL);
  site.skipUpgrade();
  await assertServes('after adding', { redis: false });
});

test('enabling is refused while Redis is unreachable, and the app goes on', async () => {
  await redis.stop();
  await setVariable('QUEUE_CONNECTION_RETRY_MAX_ATTEMPTS', '0');
  await assert.rejects(host.command('pm', 'enable', PLUGIN), /can not connect redis at url/);
  await setVariable('QUEUE_CONNECTION_RETRY_MAX_ATTEMPTS', '');
  await redis.start();
  assert.equal(await isEnabled(), false);
  await assertServes('after a refusal', { redis: false });
  await host.run(async (app) => {
    await app.stop();
    await app.start();
  });
  await assertServes('after a refusal and a start', { redis: false });
});

test("enabling moves the live memory queue's backlog to Redis", async () => {
  await setIdle(false);
  for (const name of ['first', 'second']) await host.publish({ name });
  await host.command('pm', 'enable', PLUGIN);
  const entries = await streamEntries(redis.client, PROBE_CHANNEL);
  assert.deepEqual(
    entries.map(({ fields }) => JSON.parse(fields.content).name),
    ['first', 'second'],
  );
  assert.equal(existsSync(site.backlogFile), false);
  await setIdle(true);
  await host.waitForEvent('finished', 'second');
  await assertOneConsumer('after enabling');
});

test("the log lines go to the host's logger", async () => {
  const { level, message, module } = await host.waitForLog(/client connected/);
  assert.deepEqual(
    { level, message, module },
    { level: 'info', message: 'redis queue channel (main.probe) client connected', module: 'redis-queue' },
  );
});

test('three restarts leave as many connections as one start', async () => {
  const afterOne = await connectionsAtWork('one start');
  for (let restart = 0; restart < 3; restart++) await host.command('restart');
  await assertOneConsumer('after the restarts');
  assert.equal(await connectionsAtWork('three restarts'), afterOne);
});

/** Counts while a job holds a lease, since a connection opens when it is first used. */
async function connectionsAtWork(name) {
  await host.publish({ name, hold: true });
  await host.waitForEvent('started', name);
  const isRenewed = async () => {
    const [held] = await host.run(
      (app, _, plugin, channel) => app.pm.get(plugin).queue.pending(channel),
      PLUGIN,
      PROBE_CHANNEL,
    );
    return held.heldMs - held.idleMs > 100;
  };
  await host.until(isRenewed, 'a renewal');
  const count = await connections();
  await host.run((_, probe) => probe.release());
  await host.waitForEvent('finished', name);
  return count;
}

test('a restart waits for the running handler, whose last publish is stored', async () => {
  await host.publish({ name: 'slow', hold: true, followUp: { name: 'follow-up' } });
  const { generation } = await host.waitForEvent('started', 'slow');
  await host.run((app, probe) => {
    probe.restarted = app.restart();
    setTimeout(() => probe.release(), 200);
    return probe.restarted;
  });
  const ofOldLoad = host.events.filter((event) => event.generation === generation);
  assert.deepEqual(
    ofOldLoad.slice(-2).map(({ type }) => type),
    ['finished', 'stopping'],
  );
  assert.equal((await host.waitForEvent('finished', 'follow-up')).generation, generation + 1);
});

test('an upgrade leaves no stale consumer', async () => {
  await host.command('upgrade');
  await assertOneConsumer('after the upgrade');
});

test('a reload closes every connection, and the next start opens new ones', async () => {
  await host.run((app) => app.reload());
  await host.until(async () => (await connections()) === 0, 'no connection');
  await host.command('restart');
  await assertOneConsumer('after the reload');
});

test('stop closes every connection, and start consumes again', async () => {
  await host.run((app) => app.stop());
  await host.until(async () => (await connections()) === 0, 'no connection');
  await host.run((app) => app.start());
  await assertOneConsumer('after stop and start');
});

test('a sub-app has an adapter and channels of its own', async () => {
  const database = await createDatabase();
  await host.run(
    async (_, probe, database, plugin) => {
      probe.subApp = await probe.startSubApp('shop', database, plugin);
      await probe.subApp.eventQueue.publish('probe', { name: 'in the sub-app' });
    },
    database,
    PLUGIN,
  );
  assert.equal((await host.waitForEvent('finished', 'in the sub-app')).app, 'shop');
  assert.equal(await redis.client.type('shop.probe'), 'stream');
  await host.run((_, probe) => probe.subApp.destroy());
  await assertOneConsumer('after the sub-app');
});

test('a worker thread that loads the app can finish, or be terminated while it consumes', async () => {
  const runThread = (args, terminate) =>
    host.run((_, probe, args, terminate) => probe.runThread(args, terminate), args, terminate);
  assert.deepEqual(await runThread(['pm', 'enable', PLUGIN], false), { exitCode: 0 });
  assert.deepEqual(await runThread(['start'], true), { exitCode: 1 });
  await assertOneConsumer('after the threads');
});

for (const event of ['beforeLoad', 'afterLoad']) {
  test(`when the original sets its adapter in ${event}, this one is used, with a warning`, async () => {
    const warnings = () => logged(host.logs, 'warn', /disable that one, such as queue-adapter-redis/).length;
    const earlier = warnings();
    await host.run((app, probe, event) => probe.actAsOriginal(app, event), event);
    await host.command('restart');
    await assertOneConsumer(`beside the original in ${event}`);
    await host.until(() => warnings() === earlier + 1, 'one warning');
  });
}

test('disabling closes every connection, and leaves waiting messages in Redis', async () => {
  await setIdle(false);
  await host.publish({ name: 'left behind' });
  await host.command('pm', 'disable', PLUGIN);
  await host.until(async () => (await connections()) === 0, 'no connection');
  await setIdle(true);
  await assertServes('after disabling', { redis: false });
  assert.equal(await redis.client.xLen(PROBE_CHANNEL), 1);

  await host.command('pm', 'enable', PLUGIN);
  await host.waitForEvent('finished', 'left behind');
});

test('with QUEUE_STOP_TIMEOUT, a restart gives up on a hung handler, whose message runs again', async () => {
  await setVariable('QUEUE_STOP_TIMEOUT', '200');
  await host.command('restart');
  await host.publish({ name: 'hung', hold: true });
  await host.waitForEvent('started', 'hung');
  const restarted = host.command('restart');
  await host.until(() => host.eventsOf('started', 'hung').length === 2, 'a second run');
  await restarted;
  const [first, second] = host.eventsOf('started', 'hung');
  assert.deepEqual(
    [second.generation, second.messageId, second.retried, second.deliveries],
    [first.generation + 1, first.messageId, 0, 1],
  );
});

test('after all of that, SIGTERM ends the process, and releases the message that hangs', async () => {
  host.kill('SIGTERM');
  assert.deepEqual(await host.waitForExit(), { code: 0, signal: null });
  assert.deepEqual(host.eventsOf('finished', 'hung'), []);
  const { pending } = await redis.client.xPending(PROBE_CHANNEL, 'DIGIFORCE_APP');
  assert.deepEqual([pending, await redis.client.xLen(PROBE_CHANNEL)], [0, 1]);
});
