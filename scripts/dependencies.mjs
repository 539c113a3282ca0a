// Installs a package's dependencies when they are missing or stale. With a folder as argument, it is a command.
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fail, run } from './run.mjs';

/**
 * @param {string} lockFile
 * @returns {Record<string, { version: string, optional?: boolean }>}
 */
function packagesIn(lockFile) {
  return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, 'utf8')).packages : {};
}

/** @param {string} dir A folder with a package-lock.json. */
export function ensureDependencies(dir) {
  const installed = packagesIn(join(dir, 'node_modules/.package-lock.json'));
  const isCurrent = Object.entries(packagesIn(join(dir, 'package-lock.json'))).every(
    ([path, { version, optional }]) =>
      !path.startsWith('node_modules/') || optional || installed[path]?.version === version,
  );
  if (isCurrent) return;
  console.error(`Installing the dependencies of ${dir}`);
  // Through a shell, because npm is a batch file on Windows.
  if (!run('npm ci --ignore-scripts --include=dev', [], { cwd: dir, shell: true })) fail('npm ci failed.');
}

if (process.argv[1] === fileURLToPath(import.meta.url)) ensureDependencies(resolve(process.argv[2] ?? ''));
