// What makes the short run on the oldest server enough: no script goes untried there.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { root } from '../../../scripts/paths.mjs';
import { record } from '../../support/handlers.mjs';
import { logged } from '../../support/logs.mjs';
import { linesSoFar, monitorLines } from '../../support/monitor.mjs';
import { connectQueue } from '../../support/queue.mjs';
import { keyOf, redisForTest } from '../../support/redis.mjs';
import { until } from '../../support/wait.mjs';
import { exerciseEveryFeature } from './every-feature.mjs';

const sources = join(root, 'src');
const luaFiles = readdirSync(sources, { recursive: true }).filter((file) => file.endsWith('.lua'));

/** Leaves out what MONITOR escapes, and its escapes, so that a file's text can be found in what it shows. */
const lettersOf = (text) => text.replaceAll(/[^a-z]/gi, '');
const withoutEscapes = (line) => line.replaceAll(/\\(x..|.)/g, '');

test('the pass through every feature runs every Lua file', { concurrency: true }, async (t) => {
  const { url, client } = await redisForTest(t);
  const lines = await monitorLines(t, url);

  await exerciseEveryFeature(t, url);

  // No call of the adapter stores an older format.
  await client.set(keyOf('older', 'ruled-mark'), '1');
  await (await connectQueue(t, { url })).stats('older');

  // No call of the adapter makes Redis lose its data.
  const queue = await connectQueue(t, { url });
  record(queue, 'lost');
  await queue.pause('lost');
  await client.flushAll();
  await until(() => logged(queue.logs, 'warn', /are restored/).length, 'the pause is restored');

  // A new server has no script, so each is sent whole when it first runs.
  const scripts = (await linesSoFar(client, lines))
    .filter((line) => /\] "eval" /i.test(line))
    .map(withoutEscapes)
    .map(lettersOf);
  const hasRun = (file) => {
    const text = readFileSync(join(sources, file), 'utf8');
    // A script is sent without comments, and with only the definitions of the library that it reaches.
    const parts = file.includes('library')
      ? text.split(/^(?=local |function |[A-Z])/m)
      : text.split(/^(?=---)/m);
    const code = parts.map((part) => lettersOf(part.replaceAll(/^ *--.*$/gm, '')));
    return code.every((letters) => scripts.some((script) => script.includes(letters)));
  };
  assert.ok(luaFiles.length > 0);
  assert.deepEqual(
    luaFiles.filter((file) => !hasRun(file)),
    [],
  );
});
