// The workflow plugin saves triggers one at a time, and awaits the publish of each.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { after, afterEach, before, test } from 'node:test';
import { range } from '../../support/lists.mjs';
import { startProxy } from '../../support/proxy.mjs';
import { redisForFile } from '../../support/redis.mjs';
import { until } from '../../support/wait.mjs';
import { createSite, PLUGIN } from './site.mjs';
import { createWorkflow, trigger, untilStatus, WORKFLOW_CHANNEL } from './workflow.mjs';

/** What Docker gives between SIGTERM and SIGKILL. */
const GRACE = { timeout: 10_000 };

const redis = await redisForFile();
const link = await startProxy(redis.url);
const site = await createSite(link.url, { env: { PRESET_PLUGINS: 'field-sort,workflow' } });
after(() => site.dispose().then(() => link.close()));
afterEach(() => link.restore());

let host;
before(async () => {
  host = await site.quickstart();
  await host.command('pm', 'enable', PLUGIN);
  await createWorkflow(host);
});

const keptFiles = () => fs.readdirSync(join(site.dir, 'storage', 'apps', 'main', 'redis-queue'));
const httpStatus = async () => (await fetch(`${host.url}/api/pm:listEnabled`)).status;
const jobs = (name, count) => range(count).map((index) => ({ name: `${name} ${index}` }));

async function assertEachRanOnce(expected) {
  await untilStatus(host, expected, 'resolved');
  await host.until(() => expected.every(({ name }) => host.eventsOf('finished', name)[0]), 'every report');
  for (const { name } of expected) assert.equal(host.eventsOf('started', name).length, 1, name);
}

test('a restart while Redis is down brings the app back, and its queue follows Redis', async () => {
  link.refuse();
  await host.command('restart');
  assert.equal(await httpStatus(), 200);
  await host.publish({ name: 'during the outage' });
  const health = await host.run((app, _, name) => app.pm.get(name).queue.health(), PLUGIN);
  assert.match(`${health.status}: ${health.error}`, /^down: .*1 publish kept in .*redis-queue$/);

  link.restore();
  await host.waitForEvent('finished', 'during the outage');
});

test('what the host publishes again during an outage is kept, and stored once', async () => {
  const call = (method, ...args) =>
    host.run((app, _, name, method, args) => app.pm.get(name).queue[method](...args), PLUGIN, method, args);
  await call('pause', WORKFLOW_CHANNEL);
  link.refuse();
  const triggered = jobs('published twice', 2);
  await trigger(host, triggered);
  await untilStatus(host, triggered, 'queueing');
  await host.run((app) => app.pm.get('workflow').recover());
  await host.until(async () => (await call('health')).waitingPublishes === 4, 'four kept publishes');

  link.restore();
  await host.until(() => keptFiles().length === 0, 'the kept publishes to be sent');
  assert.equal(await redis.client.xLen(WORKFLOW_CHANNEL), 2);
  await call('resume', WORKFLOW_CHANNEL);
  await assertEachRanOnce(triggered);
});

test('a publish to a full channel is kept until there is room', async () => {
  await host.run(async (app, probe, name) => {
    probe.idle = false;
    await app.pm.get(name).channel('probe').configure({ maxLen: 1 });
  }, PLUGIN);
  for (const name of ['fits', 'waits for room']) await host.publish({ name });
  assert.equal(keptFiles().length, 1);
  await host.run((_, probe) => void (probe.idle = true));
  for (const name of ['fits', 'waits for room']) await host.waitForEvent('finished', name);
  await host.run((app, _, name) => app.pm.get(name).channel('probe').configure({ maxLen: null }), PLUGIN);
});

test('disabling the plugin while Redis is down does not wait for it, and loses nothing', async () => {
  link.refuse();
  const triggered = jobs('before disabling', 2);
  await trigger(host, triggered);
  const published = host.publish({ name: 'kept while disabled' });
  let isDisabled = false;
  const disabled = host.command('pm', 'disable', PLUGIN).then(() => (isDisabled = true));
  await host.until(() => isDisabled, 'the app to be back');
  await Promise.all([disabled, published]);
  assert.equal(await httpStatus(), 200);
  await assertEachRanOnce(triggered);

  link.restore();
  await host.command('pm', 'enable', PLUGIN);
  await host.waitForEvent('finished', 'kept while disabled');
  await host.until(() => keptFiles().length === 0, 'the kept publishes to be sent');
  await assertEachRanOnce(triggered);
});

test('triggers during an outage all run after a SIGTERM, a kill 10 s later, and a new start', async () => {
  link.stall();
  const triggered = jobs('before the kill', 5);
  await trigger(host, triggered);
  const published = host.publish({ name: 'kept through the kill' }).catch(() => {});
  host.kill('SIGTERM');
  await until(() => host.exit, 'the exit', GRACE).catch(() => host.kill('SIGKILL'));
  await published;

  // What the stalled connections hold must not arrive.
  link.cut();
  link.restore();
  host = await site.start();
  await assertEachRanOnce(triggered);
  await host.waitForEvent('finished', 'kept through the kill');
});
