// Fails when a module of the Rust core imports from one that src/lib.rs lists above it.
import fs from 'node:fs';
import { join } from 'node:path';
import { root } from './paths.mjs';
import { fail } from './run.mjs';

const src = join(root, 'src');
/** @param {string} file */
const read = (file) => fs.readFileSync(join(src, file), 'utf8');
const layers = Array.from(read('lib.rs').matchAll(/mod (\w+);/g), ([, name]) => name);

for (const file of fs.readdirSync(src, { recursive: true, encoding: 'utf8' })) {
  if (!file.endsWith('.rs')) continue;
  const own = layers.indexOf(file.replace(/\W.*/, ''));
  const used = Array.from(read(file).matchAll(/crate::(\w+|\{.*?\})/g), ([, names]) =>
    names.split(/\W+/),
  ).flat();
  const above = used.find((name) => layers.includes(name) && layers.indexOf(name) < own);
  if (above) fail(`src/${file} imports from ${above}, which src/lib.rs lists above it.`);
}
