// A child and the process that has started it: signals, flags and output.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { startProgram } from '../support/processes.mjs';
import { newFolder } from '../support/project.mjs';
import { redisForFile, uniqueChannel } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';
import { ACTS, isRunning, newNotes, untilGone } from './helpers.mjs';

const { url } = await redisForFile();
const PARENT = new URL('parent.mjs', import.meta.url);
const settingsOf = (settings) => JSON.stringify({ name: uniqueChannel(), module: ACTS, ...settings });

/** It leads a process group, as a terminal's job does. */
function startParent(t, { flags = [], args = [fileURLToPath(PARENT)], env, ...settings }) {
  const options = { url, detached: true, env: { ...env, SETTINGS: settingsOf(settings) } };
  const parent = startProgram(process.execPath, [...flags, ...args], options);
  t.after(() => parent.child.kill('SIGKILL'));
  return parent;
}

/** Resolves to the values that it has printed, once it has exited by itself and its children have let go of its output. */
async function printedBy(parent) {
  let end;
  void parent.ended.then((ended) => (end = ended));
  await until(
    () => end,
    () => `the parent's exit, after ${parent.stdout} ${parent.stderr}`,
  );
  assert.equal(end.code, 0, end.stderr);
  return end.stdout.trim().split('\n').map(parsedOrRaw);
}

const parsedOrRaw = (line) => (line.startsWith('to ') ? line : JSON.parse(line));

for (const act of ['spin', 'block', 'pid']) {
  test(`a child (${act}) and what it has started go after a kill -9 of the parent`, async (t) => {
    const notes = newNotes(t);
    const message = [
      { act, notes: notes.file, grandchild: true },
      { act: 'wait', file: `${notes.file}.never` },
    ];
    const { child } = startParent(t, { message });
    const { pid, grandchild } = await notes.at(0);
    child.kill('SIGKILL');
    await untilGone(pid, grandchild);
  });
}

test('a child goes with the worker thread that has started it', async (t) => {
  const notes = newNotes(t);
  const SETTINGS = settingsOf({ message: { act: 'spin', notes: notes.file } });
  const thread = new Worker(PARENT, { env: { QUEUE_ADAPTER_REDIS_URL: url, SETTINGS } });
  const { pid } = await Promise.race([notes.at(0), once(thread, 'exit')]);
  await thread.terminate();
  await untilGone(pid);
});

for (const signal of ['SIGINT', 'SIGTERM']) {
  test(`an attempt ends well while its parent drains on a ${signal} that all have got`, async (t) => {
    const notes = newNotes(t);
    const file = `${notes.file}.go`;
    const parent = startParent(t, { message: { act: 'wait', file, notes: notes.file, grandchild: true } });
    const { pid, grandchild } = await notes.at(0);
    for (const target of [-parent.child.pid, pid]) process.kill(target, signal);
    await until(() => parent.stdout.includes('draining'), 'the drain');
    assert.equal(isRunning(grandchild), true);
    writeFileSync(file, '');
    assert.deepEqual(await printedBy(parent), ['draining', pid]);
  });
}

test('an idle child neither keeps its parent alive nor outlives it', async (t) => {
  const notes = newNotes(t);
  const [pid] = await printedBy(
    startParent(t, { message: { act: 'pid', notes: notes.file, grandchild: true } }),
  );
  await untilGone(pid, (await notes.at(0)).grandchild);
});

test("the child's output goes where the parent's does, and its process.send nowhere", async (t) => {
  const parent = startParent(t, { message: { act: 'print' } });
  assert.deepEqual(await printedBy(parent), ['to stdout', 'printed']);
  assert.equal(parent.stderr, 'to stderr\n');
});

test('output that fills a pipe is not lost when the parent exits at once', async (t) => {
  const bytes = 4 * 2 ** 20;
  const parent = startParent(t, { message: { act: 'printMuch', bytes } });
  // The reader lags: it takes nothing until the result is known, and then a part every few milliseconds.
  const stderr = parent.child.stderr.pause();
  await until(() => parent.stdout.includes('printed'), 'the result');
  stderr.on('data', () => (stderr.pause(), setTimeout(() => stderr.resume(), 5))).resume();
  await printedBy(parent);
  assert.equal(parent.stderr.length, bytes);
});

test('under fake timers a spin is still killed, and a new child holds no async context', async (t) => {
  const message = [
    { act: 'spin', notes: newNotes(t).file },
    { act: 'echo', value: 'next' },
  ];
  const parent = startParent(t, { message, timeout: 1000, fakesTimers: true });
  assert.deepEqual(await printedBy(parent), ['MESSAGE_FAILED', 'next']);
});

test('flags that would make a child run something else, or claim a port, stay with the parent', async (t) => {
  const kept = ['--conditions', 'own', '--no-deprecation'];
  const parent = startParent(t, {
    flags: ['--inspect-port', '0', ...kept, '--input-type=module', '--test-reporter', 'dot'],
    args: ['-e', `import ${JSON.stringify(PARENT)}`],
    env: { NODE_OPTIONS: '--inspect_port=0 --title "two  words"' },
    message: { act: 'flags' },
  });
  assert.deepEqual(await printedBy(parent), [{ execArgv: kept, options: '--title "two  words"' }]);
});

const esbuild = JSON.stringify(createRequire(import.meta.url).resolve('esbuild'));
const compile = (format) =>
  `require(${esbuild}).transformSync(require('node:fs').readFileSync(file, 'utf8'), { loader: 'ts', format: '${format}' }).code`;
/** The least that a TypeScript loader of each kind does. An enum is beyond Node's own. */
const SOURCES = {
  'handler.ts': 'enum Answer { Yes = 42 }\nexport default (): Answer => Answer.Yes;',
  'require.cjs': `require.extensions['.ts'] = (module, file) => module._compile(${compile('cjs')}, file);`,
  'import.mjs': `import { register } from 'node:module'; register('./hooks.cjs', import.meta.url);`,
  'hooks.cjs': `
    exports.resolve = (name, context, next) => next(name.replace(/handler\\.js$/, 'handler.ts'), context);
    exports.load = (url, context, next, file = new URL(url)) =>
      url.endsWith('.ts') ? { format: 'module', source: ${compile('esm')}, shortCircuit: true } : next(url, context);`,
};

test("TypeScript runs under the parent's loader", async (t) => {
  const folder = newFolder();
  for (const [name, source] of Object.entries(SOURCES)) writeFileSync(join(folder, name), source);
  const ways = [
    { module: join(folder, 'handler.ts'), flags: ['-r', join(folder, 'require.cjs')] },
    {
      module: join(folder, 'handler.js'),
      env: { NODE_OPTIONS: `--import ${pathToFileURL(join(folder, 'import.mjs'))}` },
    },
  ];
  for (const way of ways) assert.deepEqual(await printedBy(startParent(t, { ...way, message: {} })), [42]);
});
