import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/paths.mjs';
import { redisForTest } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

test('the export service starts, shows, cancels and returns an export', async (t) => {
  const redis = await redisForTest(t);
  const env = { ...process.env, QUEUE_ADAPTER_REDIS_URL: redis.url, PORT: '0' };
  const child = spawn(process.execPath, [join(root, 'examples/exports/server.mjs')], { env });
  t.after(() => child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const [url] = await until(
    () => /http:\S+\/exports/.exec(output),
    () => `the address in: ${output}`,
  );
  const json = async (path, options) => (await fetch(url + path, options)).json();
  const statusOf = async (path, options) => (await fetch(url + path, options)).status;
  const post = (message) => ({ method: 'POST', body: JSON.stringify(message) });

  const long = await json('', post({ rows: 50_000 }));
  const progress = await until(async () => (await json(`/${long.id}`)).progress, 'progress');
  assert.ok(progress.done > 0 && progress.of === 50_000);
  const waiting = statusOf(`/${long.id}/result`);
  assert.deepEqual(await json(`/${long.id}`, { method: 'DELETE' }), { outcome: 'signalled' });
  assert.equal(await waiting, 410);
  assert.equal((await json(`/${long.id}`)).state, 'cancelled');

  const short = await json('', post({ rows: 3 }));
  assert.equal(await (await fetch(`${url}/${short.id}/result`)).text(), 'number,square\n1,1\n2,4\n3,9\n');

  assert.match((await json('', post({ rows: 0 }))).error, /rows: /);
  assert.equal(await statusOf('', { method: 'POST', body: '{' }), 400);
  for (const path of ['/nobody', '/nobody/result']) assert.equal(await statusOf(path), 404);

  child.kill('SIGTERM');
  assert.deepEqual(await once(child, 'exit'), [0, null]);
});
