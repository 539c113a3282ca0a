// Empty projects outside the checkout, and what a user would do in them.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { root } from '../../scripts/paths.mjs';
import { binaryName, currentPlatform } from '../../scripts/platforms.mjs';
import { run } from './processes.mjs';

export const PACKAGE = 'digiforce-plugin-queue-adapter-redis';

const scratch = mkdtempSync(join(tmpdir(), 'queue packaging '));
after(() => rmSync(scratch, { recursive: true }));

export const newFolder = () => mkdtempSync(join(scratch, 'folder-'));

/** Packs what has been built already. Gives the tarball's path and the files in it. */
export async function pack(dir = root) {
  const destination = newFolder();
  const args = ['pack', '--json', '--ignore-scripts', '--pack-destination', destination];
  // npm 10 runs `prepare` in spite of --ignore-scripts.
  const [{ filename, files }] = JSON.parse(await run(dir, 'npm', args, { DIGIFORCE_QUEUE_SKIP_BUILD: '1' }));
  return { tarball: join(destination, filename), files: files.map(({ path }) => path) };
}

function newProject() {
  const project = newFolder();
  writeFileSync(join(project, 'package.json'), JSON.stringify({ name: 'consumer', private: true }));
  cpSync(new URL('consumers', import.meta.url), project, { recursive: true });
  return project;
}

export async function projectWith(installArgs, env) {
  const project = newProject();
  await run(project, 'npm', ['install', '--no-audit', '--no-fund', ...installArgs], env);
  return project;
}

/** Puts the built package in a project as an install would. To pack it takes seconds, which only tests of the tarball need spend. */
export function projectWithCopy(project = newProject()) {
  const modules = join(project, 'node_modules');
  for (const file of ['package.json', 'index.d.ts', 'testing.d.ts', 'dist', binaryName(currentPlatform())]) {
    cpSync(join(root, file), join(modules, PACKAGE, file), { recursive: true });
  }
  mkdirSync(join(modules, '.bin'), { recursive: true });
  symlinkSync(join('..', PACKAGE, 'dist/cli.js'), join(modules, '.bin/digiforce-queue'));
  return project;
}

/** Runs one of consumers/, each of which sends its argument through the queue and prints what arrives. */
export async function assertMovesMessage(project, file, url) {
  const text = `from ${file}`;
  const output = await run(project, process.execPath, [file, url, text]);
  assert.deepEqual(JSON.parse(output), { text });
}

/** Declares the tests that every kind of install must pass. */
export function testConsumers(project, url) {
  test('CommonJS moves a message', () => assertMovesMessage(project, 'require.cjs', url));

  test('an ES module moves a message', () => assertMovesMessage(project, 'import.mjs', url));

  test('the command runs', async () => {
    const command = join(project, 'node_modules/.bin/digiforce-queue');
    assert.match(await run(project, command, ['--help']), /doctor/);
  });
}
