// Lets another copy of the sources reuse the checkout's compiled dependencies.
import { cpSync, existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { root } from './paths.mjs';

export const targetDir = resolve(root, process.env.CARGO_TARGET_DIR ?? 'target');

/** The folder of the profile that the addon is built with. `debug` shares its dependencies with the Rust tests. */
export const addonProfile = process.env.DIGIFORCE_QUEUE_DEBUG_BUILD === '1' ? 'debug' : 'release';

/**
 * Makes a target folder for cargo with the dependencies of the addon's profile, and nothing of this crate.
 *
 * Sharing the checkout's own folder is not safe: every copy of the crate has the same file names there, and cargo
 * goes by modification times, so one copy can be handed the other's library.
 *
 * @param {string} parent
 * @returns {string} For `CARGO_TARGET_DIR`.
 */
export function targetWithDependencies(parent) {
  const target = join(parent, 'target');
  const unwanted = new RegExp(
    `digiforce[-_]queue|^(incremental|${addonProfile === 'debug' ? 'release' : 'debug'})$`,
  );
  const filter = (/** @type {string} */ path) => path === targetDir || !unwanted.test(basename(path));
  if (existsSync(targetDir)) cpSync(targetDir, target, { recursive: true, preserveTimestamps: true, filter });
  return target;
}
