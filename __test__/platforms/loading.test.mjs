import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/paths.mjs';
import { binaryName, currentPlatform, platforms } from '../../scripts/platforms.mjs';
import { run } from '../support/processes.mjs';
import {
  assertMovesMessage,
  newFolder,
  pack,
  PACKAGE,
  projectWith,
  projectWithCopy,
} from '../support/project.mjs';
import { redisForTest } from '../support/redis.mjs';

const platform = currentPlatform();
const binary = binaryName(platform);
const onGlibc = { skip: !platform.endsWith('-gnu') && 'needs glibc' };

/** A project whose copy of the package has no binary, or one with these bytes. */
function projectWithBinary(bytes, project) {
  project = projectWithCopy(project);
  const file = join(project, 'node_modules', PACKAGE, binary);
  if (bytes) fs.writeFileSync(file, bytes);
  else fs.rmSync(file);
  return project;
}

async function loadFailure(project, ...args) {
  const error = JSON.parse(await run(project, process.execPath, ['load.cjs', ...args]));
  assert.equal(error?.code, 'BINARY_NOT_FOUND');
  assert.ok(error.isQueueError);
  assert.match(error.message, /install Rust .* `npm ci && npm pack`/);
  return error.message;
}

test('a missing binary: the error names the platform and says how to build', async () => {
  assert.match(
    await loadFailure(projectWithBinary()),
    new RegExp(`for ${platform}.* holds no binary at all`),
  );
});

test('a missing binary: the command says the same, with no stack', async () => {
  const project = projectWithBinary();
  await assert.rejects(run(project, 'node_modules/.bin/digiforce-queue', ['stats']), ({ message }) => {
    assert.match(message, /holds no binary at all/);
    assert.doesNotMatch(message, /^\s+at /m);
    return true;
  });
});

test('a damaged binary is called so', async () => {
  for (const bytes of [Buffer.alloc(0), Buffer.alloc(4096, 'not a library')]) {
    assert.match(await loadFailure(projectWithBinary(bytes)), /exists, but it is damaged/);
  }
});

test('a binary for a newer glibc: the error gives both versions', onGlibc, async () => {
  const original = fs.readFileSync(join(root, binary), 'latin1');
  const fromTheFuture = Buffer.from(original.replaceAll('GLIBC_2.', 'GLIBC_9.'), 'latin1');
  const message = await loadFailure(projectWithBinary(fromTheFuture));
  assert.match(message, /\(glibc 2\.\d+\).* needs a newer glibc than this system has .*GLIBC_9\./);
});

test('a package that was packed on glibc says so on musl', onGlibc, async () => {
  const message = await loadFailure(projectWithBinary(fs.readFileSync(join(root, binary))), 'as-musl');
  assert.match(
    message,
    new RegExp(`for linux-${process.arch}-musl: .* holds binaries only for ${platform}\\.`),
  );
});

test('a Node.js that is too old is told so at the first use, and by the command', async () => {
  const project = projectWithCopy();
  const asOld = ['--require', './as-old-node.cjs'];
  const tooOld = /needs Node\.js 20 or later, and .+ is 18\.20\.8/;
  const error = JSON.parse(await run(project, process.execPath, [...asOld, 'load.cjs']));
  assert.deepEqual([error?.isQueueError, error?.code], [true, 'UNSUPPORTED_RUNTIME']);
  assert.match(error.message, tooOld);
  await assert.rejects(
    run(project, process.execPath, [...asOld, 'node_modules/.bin/digiforce-queue']),
    tooOld,
  );
});

test("the platform's own package supplies the binary, but only to its own version", async (t) => {
  const { manifest } = platforms.find(({ name }) => name === platform);
  const source = newFolder();
  fs.writeFileSync(join(source, 'package.json'), JSON.stringify(manifest));
  fs.copyFileSync(join(root, binary), join(source, binary));
  const installed = await projectWith(['--ignore-scripts', '--offline', (await pack(source)).tarball]);
  const project = projectWithBinary(undefined, installed);
  await assertMovesMessage(project, 'require.cjs', (await redisForTest(t)).url);

  const older = JSON.stringify({ ...manifest, version: '0.0.1' });
  fs.writeFileSync(join(project, 'node_modules', manifest.name, 'package.json'), older);
  assert.match(await loadFailure(project), /no binary at all/);
});
