import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/paths.mjs';
import { binaryName, currentPlatform } from '../../scripts/platforms.mjs';
import { run } from '../support/processes.mjs';
import { assertMovesMessage, pack, PACKAGE, projectWith, testConsumers } from '../support/project.mjs';
import { redisForFile } from '../support/redis.mjs';

const { url } = await redisForFile();
const { tarball, files } = await pack();
const project = await projectWith(['--ignore-scripts', '--offline', tarball]);
const readInstalled = (file) => readFileSync(join(project, 'node_modules', PACKAGE, file), 'utf8');

/** Strictly, with the package's own types checked too, and with neither @types/node nor a skipped library. */
async function compile(sources, ...flags) {
  for (const source of sources) cpSync(join(project, 'typed.ts'), join(project, source));
  const tsc = join(root, 'node_modules/typescript/bin/tsc');
  const strictly = ['--strict', '--target', 'es2022', '--skipDefaultLibCheck'];
  await run(project, process.execPath, [tsc, ...strictly, ...flags, ...sources]);
}

const typeCheck = (module, resolution) =>
  compile([`${resolution}.ts`], '--noEmit', '--module', module, '--moduleResolution', resolution);

testConsumers(project, url);

test('an isolated handler moves a message', () => assertMovesMessage(project, 'isolated.mjs', url));

test('TypeScript moves a message, compiled to CommonJS and to an ES module', async () => {
  await compile(['typed.cts', 'typed.mts'], '--module', 'node16');
  for (const file of ['typed.cjs', 'typed.mjs']) await assertMovesMessage(project, file, url);
});

test('the types hold for a bundler', () => typeCheck('esnext', 'bundler'));

test('the types hold for a resolver that ignores `exports`', () => typeCheck('commonjs', 'node10'));

test('import and require give the same classes', async () => {
  const same = JSON.parse(await run(project, process.execPath, ['exports.mjs']));
  assert.deepEqual(same, {
    default: true,
    isolated: true,
    PermanentError: true,
    QueueError: true,
    RedisQueueAdapter: true,
    RetryLater: true,
    StepError: true,
  });
});

test('the tools for tests share the classes and types of the main entry, however they are imported', async () => {
  const tsc = join(root, 'node_modules/typescript/bin/tsc');
  const check = (...args) =>
    run(project, process.execPath, [tsc, '--strict', '--target', 'es2022', '--skipDefaultLibCheck', ...args]);
  for (const end of ['cts', 'mts']) cpSync(join(project, 'testing.ts'), join(project, `testing.${end}`));
  await check('--module', 'node16', 'testing.cts', 'testing.mts');
  await check('--noEmit', '--module', 'commonjs', '--moduleResolution', 'node10', 'testing.ts');
  for (const file of ['testing.cjs', 'testing.mjs']) {
    assert.deepEqual(JSON.parse(await run(project, process.execPath, [file, url])), [true, true, true]);
  }
});

test('the host can read the manifest', async () => {
  const name = await run(project, process.execPath, ['-p', `require('${PACKAGE}/package.json').name`]);
  assert.equal(name.trim(), PACKAGE);
});

test('the tarball holds what runs, and no sources', () => {
  const needed = [binaryName(currentPlatform()), 'LICENSE', 'index.d.ts', 'dist/client/index.js'];
  for (const file of [...needed, 'dist/externalVersion.js', 'dist/dashboard/index.html']) {
    assert.ok(files.includes(file), `${file} is missing`);
  }
  const sources = files.filter((file) => /^(src|js|target|scripts|npm|bench|__test__|\.cache)\//.test(file));
  assert.deepEqual(sources, []);
});

test('nothing else is installed or required', () => {
  const installed = readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'));
  assert.deepEqual(installed, [PACKAGE]);

  const manifest = JSON.parse(readInstalled('package.json'));
  assert.equal(manifest.dependencies, undefined);
  assert.equal(manifest.optionalDependencies, undefined);

  const requiredBy = (file) =>
    [...readInstalled(`dist/${file}`).matchAll(/\brequire\("([^"]+)"\)/g)].map(([, name]) => name);
  for (const [entry, bundle] of Object.entries({ 'index.js': './api.js', 'cli.js': './command.js' })) {
    assert.deepEqual(requiredBy(entry), [bundle]);
  }
  for (const bundle of ['api.js', 'command.js', 'isolated.js']) {
    const required = requiredBy(bundle);
    assert.ok(required.includes('node:fs'));
    assert.deepEqual(new Set(required.filter((name) => !isBuiltin(name))), new Set(['./errors.js']));
  }
  assert.deepEqual(requiredBy('errors.js'), []);
});

test("each of the page's bundles carries Preact's licence", () => {
  for (const bundle of ['dashboard/page.js', 'client/index.js', 'client-v2/index.js']) {
    assert.match(readInstalled(`dist/${bundle}`), /includes Preact[^]*Permission is hereby granted/);
  }
});

test('no script names the folder that it was built in', () => {
  const scripts = files.filter((file) => /\.m?[jt]s$/.test(file));
  const leaking = scripts.filter((file) => readInstalled(file).includes(root));
  assert.deepEqual(leaking, []);
});
