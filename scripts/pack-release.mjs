// Packs a release into .cache/release/ from the binaries in the checkout, which must be there for every platform:
// the main tarball, which holds them all because the host installs no dependencies, and one package a platform.
import fs from 'node:fs';
import { join } from 'node:path';
import { cache, root } from './paths.mjs';
import { binaryName, platforms } from './platforms.mjs';
import { fail, run } from './run.mjs';

const release = join(cache, 'release');

/** @param {string} dir */
function pack(dir) {
  const env = { ...process.env, DIGIFORCE_QUEUE_SKIP_BUILD: '1' };
  if (!run('npm', ['pack', '--pack-destination', release], { cwd: dir, env })) fail(`Could not pack ${dir}.`);
}

const missing = platforms
  .map(({ name }) => binaryName(name))
  .filter((file) => !fs.existsSync(join(root, file)));
if (missing.length > 0) fail(`A release needs these binaries too: ${missing.join(', ')}.`);

fs.rmSync(release, { recursive: true, force: true });
fs.mkdirSync(release, { recursive: true });
pack(root);
for (const { name, dir } of platforms) {
  const files = [binaryName(name), 'LICENSE'];
  for (const file of files) fs.copyFileSync(join(root, file), join(dir, file));
  pack(dir);
  for (const file of files) fs.rmSync(join(dir, file));
}
