// Makes a fresh clone ready to run: dependencies, then the build. It must itself import no dependency.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './paths.mjs';
import { fail, run } from './run.mjs';

/**
 * @param {string} lockFile
 * @returns {Record<string, { version: string, optional?: boolean }>}
 */
function packagesIn(lockFile) {
  const path = join(root, lockFile);
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {};
}

function dependenciesAreInstalled() {
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

if (!dependenciesAreInstalled()) {
  console.error('Installing the development dependencies');
  // Through a shell, because npm is a batch file on Windows.
  if (!run('npm ci --ignore-scripts --include=dev', [], { shell: true })) fail('npm ci failed.');
}
if (!run(process.execPath, ['scripts/build.mjs'])) process.exit(1);
