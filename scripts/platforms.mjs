// The platforms that releases are built for. The manifests in npm/ are the list.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './paths.mjs';

export const platforms = readdirSync(join(root, 'npm')).map((name) => {
  const dir = join(root, 'npm', name);
  const manifest = JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'));
  return { name, dir, manifest, rustTarget: /** @type {string} */ (manifest.config.rustTarget) };
});

/** This machine, named as js/queue/native/load.ts names it. It need not be one of `platforms`. */
export function currentPlatform() {
  const base = `${process.platform}-${process.arch}`;
  if (process.platform === 'win32') return `${base}-msvc`;
  if (process.platform !== 'linux') return base;
  const { header } = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (process.report.getReport());
  return `${base}-${header.glibcVersionRuntime ? 'gnu' : 'musl'}`;
}

/** @param {string} platform */
export function binaryName(platform) {
  return `digiforce-queue.${platform}.node`;
}
