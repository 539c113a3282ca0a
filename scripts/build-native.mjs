// Builds the Rust core in release mode with `napi build`, and puts it where js/queue/native/load.ts looks.
//   --target <triple>  another platform of npm/ (also CARGO_BUILD_TARGET)
//   --zig              a cross build, as cross.mjs makes it
//   --out <folder>     instead of the checkout
// DIGIFORCE_QUEUE_DEBUG_BUILD=1 builds in debug mode.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { NapiCli } from '@napi-rs/cli';
import { addonProfile } from './cargo-target.mjs';
import { crossCompile, crossPlatform, requireToolchain } from './cross.mjs';
import { cache, root } from './paths.mjs';
import { binaryName, currentPlatform, platforms } from './platforms.mjs';
import { fail } from './run.mjs';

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
 * @returns {Promise<string>} The library's path.
 */
async function compile(platform, target) {
  const { task } = await new NapiCli().build({
    cwd: root,
    release: addonProfile === 'release',
    target,
    cargoOptions: ['--locked'],
    // Aside, since it also writes an index.d.ts, and the one in the checkout is the package's own.
    outputDir: join(cache, 'native', platform),
  });
  const library = (await task).find(({ kind }) => kind === 'node');
  return library?.path ?? fail('napi built no shared library.');
}

/** @param {string} name */
function compileWithZig(name) {
  const platform = crossPlatform(name);
  requireToolchain([platform]);
  return crossCompile(platform);
}

/** @param {Error} error */
function explain(error) {
  const hint = spawnSync('cargo', ['--version']).error ? ' Install Rust: https://rustup.rs' : '';
  return fail(`The Rust build failed (${error.message}).${hint}`);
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
const library = flags.zig ? compileWithZig(platform) : await compile(platform, target).catch(explain);
fs.mkdirSync(flags.out, { recursive: true });
install(library, join(flags.out, binaryName(platform)));
