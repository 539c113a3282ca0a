// The cross builds themselves take too long for CI: see `npm run test:binaries`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { root } from '../../scripts/paths.mjs';
import { run } from '../support/processes.mjs';
import { newFolder } from '../support/project.mjs';

const packAllWithNoTools = (...names) =>
  run(root, process.execPath, ['scripts/pack-all.mjs', ...names], { PATH: newFolder() });

test('pack:all names every missing tool at once, for the chosen platforms', async () => {
  await assert.rejects(packAllWithNoTools('linux-arm64-musl', 'win32-x64-msvc'), ({ message }) => {
    assert.match(message, /Rust: https:\/\/rustup\.rs/);
    assert.match(message, /rustup target add aarch64-unknown-linux-musl x86_64-pc-windows-gnullvm$/m);
    assert.match(message, /pip install cargo-zigbuild ziglang/);
    return true;
  });
});

test('pack:all refuses a platform that it can not build, and lists those that it can', () =>
  assert.rejects(packAllWithNoTools('darwin-arm64'), /no cross build for "darwin-arm64".* linux-x64-musl/));
