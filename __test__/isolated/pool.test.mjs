// When children start and leave, and which modules they load.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { isolated } from 'digiforce-plugin-queue-adapter-redis';
import { channelsForFile } from '../support/channel.mjs';
import { range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { newFolder } from '../support/project.mjs';
import { queueError } from '../support/queue.mjs';
import { until } from '../support/wait.mjs';
import { actorsForFile, moduleOf, newNotes, untilGone } from './helpers.mjs';

const open = await actorsForFile();
const openChannel = await channelsForFile();
const WORKING = 'export default () => process.pid;';
const SLOW = `await new Promise((resolve) => setTimeout(resolve, 1000)); ${WORKING}`;

/** The start of a module that notes each of its loads. */
const noting = ({ file }) =>
  `(await import('node:fs')).appendFileSync(${JSON.stringify(file)}, JSON.stringify({ pid: process.pid }) + '\\n');`;

const untilReported = ({ logs }, pattern) =>
  until(() => logged(logs, 'error', pattern)[0], `a log of ${pattern}`);

test('children start on demand, have one attempt each, and are used again', async (t) => {
  const { ask } = await open(t, { concurrency: 3 });
  assert.equal(await ask({ act: 'pid' }), await ask({ act: 'pid' }));
  const notes = newNotes(t);
  const file = `${notes.file}.go`;
  const asked = Promise.all(range(20).map(() => ask({ act: 'wait', file, notes: notes.file })));
  await notes.at(2);
  assert.equal(new Set(notes.read().map(({ pid }) => pid)).size, 3);
  writeFileSync(file, '');
  assert.equal(new Set(await asked).size, 3);
});

test('an idle child leaves, with what it has started', async (t) => {
  const { ask } = await open(t, { options: { idleTimeout: 200 } });
  const notes = newNotes(t);
  const pid = await ask({ act: 'pid', notes: notes.file, grandchild: true });
  await untilGone(pid, (await notes.at(0)).grandchild);
  assert.notEqual(await ask({ act: 'pid' }), pid);
});

test('it loads ES modules and CommonJS, by URL or path', async (t) => {
  const modules = [
    pathToFileURL(moduleOf('await 0; export default () => 1;')).href,
    moduleOf('module.exports = () => 1;', 'plain.cjs'),
    moduleOf('exports.__esModule = true; exports.default = () => 1;', 'compiled.js'),
  ];
  for (const module of modules) assert.equal(await (await open(t, { module })).ask({}), 1);
});

test('subscribe throws for a file that is not there', async (t) => {
  const { channel } = await openChannel(t);
  const process = isolated(join(newFolder(), 'missing.js'));
  assert.throws(
    () => channel.subscribe({ process }),
    queueError('LOAD_FAILED', 'missing.js', 'no such file'),
  );
});

test('subscribe refuses a concurrency without a limit', async (t) => {
  const { channel } = await openChannel(t);
  const event = { concurrency: 0, process: isolated(moduleOf(WORKING)) };
  assert.throws(() => channel.subscribe(event), queueError('INVALID_OPTION', 'at least 1'));
});

const BROKEN = {
  'has a syntax error': ['export default (', /SyntaxError/],
  'imports what is missing': [`import 'not-installed';`, /not-installed/],
  'exports no function': ['export const process = () => {};', /must be a function/],
  'leaves a rejection': [`Promise.reject(new Error('no database')); ${WORKING}`, /no database/],
  exits: ['process.exit(7);', /exited with code 7/],
  spins: ['for (;;);', /longer than loadTimeout/, { loadTimeout: 2000 }],
  'is too large': [`globalThis.all = Buffer.alloc(2 ** 27, 1); ${WORKING}`, /memory/, { maxMemoryMb: 32 }],
};

for (const [fault, [source, pattern, options]] of Object.entries(BROKEN)) {
  test(`a module that ${fault} is reported, and takes no message until it is mended`, async (t) => {
    const module = moduleOf(source);
    const { queue, channel, errors, publish } = await open(t, { module, options });
    const id = await publish({});
    assert.match(await untilReported(queue, pattern), /handler #1\.mjs did not load/);
    assert.equal((await channel.status(id)).state, 'waiting');
    writeFileSync(module, WORKING);
    await channel.result(id);
    assert.deepEqual(errors, []);
  });
}

test('a module that stops loading later is reported, and takes and fails no more messages', async (t) => {
  const module = moduleOf(WORKING);
  const { queue, channel, errors, publish, ask } = await open(t, { module });
  const pid = await ask({});
  const notes = newNotes(t);
  writeFileSync(module, `${noting(notes)} throw new Error('a bad deploy');`);
  let attempts = 0;
  queue.use((_, next) => (attempts++, next()));
  process.kill(pid, 'SIGKILL');
  const ids = await Promise.all(range(3).map(() => publish({})));
  await untilReported(queue, /a bad deploy/);
  await notes.at(2);
  assert.equal(attempts, 1);
  writeFileSync(module, WORKING);
  await Promise.all(ids.map((id) => channel.result(id)));
  assert.deepEqual(errors, []);
});

test('a module may take longer to load than a child stays idle', async (t) => {
  const { ask } = await open(t, { module: moduleOf(SLOW), options: { idleTimeout: 50, grace: 0 } });
  await ask({});
});

test('a module that subscribes its own handler is reported', async (t) => {
  const { url } = await openChannel(t);
  // It does not connect, so that a failure of this test starts no chain either.
  const entry = createRequire(import.meta.url).resolve('digiforce-plugin-queue-adapter-redis');
  const module = moduleOf(
    `const { isolated, RedisQueueAdapter } = require(${JSON.stringify(entry)});
    new RedisQueueAdapter({ url: ${JSON.stringify(url)} }).channel('own').subscribe({ process: isolated(__filename) });
    module.exports = () => {};`,
    'both.cjs',
  );
  await untilReported((await open(t, { module })).queue, /subscribe in the parent/);
});
