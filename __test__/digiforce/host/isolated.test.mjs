// A plugin's isolated handler, subscribed through the host's own queue.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { test } from 'node:test';
import { ACTS, newNotes, untilGone } from '../../isolated/helpers.mjs';
import { redisForFile } from '../../support/redis.mjs';
import { createSite, PLUGIN } from './site.mjs';

const redis = await redisForFile();

test('the host serves on through a spin and a leak, and its kill takes the child with it', async (t) => {
  const site = await createSite(redis.url, { env: { PRESET_PLUGINS: PLUGIN } });
  t.after(() => site.dispose());
  const host = await site.quickstart();
  await host.run(
    (app, probe, plugin, module) => {
      const process = probe.require(plugin).isolated(module, { maxMemoryMb: 64, grace: 50 });
      app.eventQueue.subscribe('risky', { idle: () => true, process });
    },
    PLUGIN,
    fileURLToPath(ACTS),
  );
  const notes = newNotes(t);
  const publish = (act, timeout) =>
    host.run(
      (app, _, ...given) => app.eventQueue.publish('risky', ...given),
      { act, notes: notes.file },
      { timeout },
    );

  await publish('spin', 1000);
  await publish('leakBuffers', 0);
  await publish('spin', 0);
  const { pid } = await notes.at(2);
  const listDead = () =>
    host.run((app, _, plugin) => app.pm.get(plugin).channel('risky').deadLetters(), PLUGIN);
  await host.until(async () => (await listDead()).length === 2, 'two dead letters');
  const [spin, leak] = await listDead();
  assert.match(spin.error, /past its timeout/);
  assert.match(leak.error, /memory limit/);

  await host.kill();
  await untilGone(pid);
});
