import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/paths.mjs';
import { binaryName, platforms } from '../../scripts/platforms.mjs';

const read = (file) => readFileSync(join(root, file), 'utf8');
const main = JSON.parse(read('package.json'));

test('each platform package matches its folder and the main package', () => {
  assert.ok(platforms.length > 0);
  for (const { name, manifest } of platforms) {
    const [os, cpu, abi] = name.split('-');
    const libc = { gnu: ['glibc'], musl: ['musl'] }[abi];
    assert.equal(manifest.name, `${main.name}-${name}`);
    assert.equal(manifest.version, main.version);
    assert.deepEqual(manifest.engines, main.engines);
    assert.deepEqual([manifest.os, manifest.cpu, manifest.libc], [[os], [cpu], libc]);
    assert.deepEqual([manifest.main, manifest.files], [binaryName(name), [binaryName(name)]]);
  }
});

test('the crate has the version of the package', () => {
  assert.equal(/^version = "(.+)"$/m.exec(read('Cargo.toml'))[1], main.version);
});

test('the release workflow builds each platform', () => {
  const built = [...read('.github/workflows/release.yml').matchAll(/- target: (\S+)/g)].map(
    ([, target]) => target,
  );
  assert.deepEqual(built.sort(), platforms.map(({ rustTarget }) => rustTarget).sort());
});
