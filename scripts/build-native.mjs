// Builds the Rust core in release mode and puts it where js/native.ts looks.
//   --target <triple>  another platform of npm/ (also CARGO_BUILD_TARGET)
//   --zig              link with cargo-zigbuild: for Linux targets, and against an old glibc
//   --out <folder>     instead of the checkout
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { root } from './paths.mjs';
import { binaryName, currentPlatform, platforms } from './platforms.mjs';
import { fail } from './run.mjs';

/** Node.js itself needs this much, so a binary for it loads wherever Node.js runs. */
const OLDEST_GLIBC = '2.28';

const { values: flags } = parseArgs({
  options: { target: { type: 'string' }, zig: { type: 'boolean' }, out: { type: 'string', default: root } },
});

/** @param {string} target */
function platformOf(target) {
  const known = platforms.map(({ rustTarget }) => rustTarget).join(', ');
  const platform = platforms.find(({ rustTarget }) => rustTarget === target);
  return platform?.name ?? fail(`Unknown target ${target}. The targets are ${known}.`);
}

/**
 * @param {string} platform
 * @param {string | undefined} target
 * @returns {string} The library's path as cargo tells it, wherever its target folder is.
 */
function compile(platform, target) {
  const args = [flags.zig ? 'zigbuild' : 'build', '--release', '--locked'];
  args.push('--message-format=json-render-diagnostics');
  const glibc = flags.zig && platform.endsWith('-gnu') ? `.${OLDEST_GLIBC}` : '';
  if (target) args.push('--target', target + glibc);

  const env = { ...process.env };
  // Rust links musl statically by default, and then cannot make a shared library.
  if (platform.endsWith('-musl')) env.RUSTFLAGS = `${env.RUSTFLAGS ?? ''} -C target-feature=-crt-static`;

  const cargo = spawnSync('cargo', args, {
    cwd: root,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  if (cargo.error) fail(`Could not run cargo (${cargo.error.message}). Install Rust: https://rustup.rs`);
  if (cargo.status !== 0) fail('The Rust build failed.');

  const messages = cargo.stdout.split('\n').filter((line) => line.startsWith('{'));
  /** @type {string[]} */
  const files = messages.flatMap((line) => JSON.parse(line).filenames ?? []);
  const library = files.find((file) => /digiforce_queue\.(so|dylib|dll)$/.test(file));
  return library ?? fail('cargo built no shared library.');
}

/**
 * Writing over a library crashes the processes that have loaded it. A rename leaves them the old file.
 * @param {string} library
 * @param {string} destination
 */
function install(library, destination) {
  const copy = `${destination}.${process.pid}.tmp`;
  fs.copyFileSync(library, copy);
  fs.renameSync(copy, destination);
}

const target = flags.target ?? process.env.CARGO_BUILD_TARGET;
if (flags.zig && !target) fail('--zig needs a --target.');
const platform = target ? platformOf(target) : currentPlatform();
const library = compile(platform, target);
fs.mkdirSync(flags.out, { recursive: true });
install(library, join(flags.out, binaryName(platform)));
