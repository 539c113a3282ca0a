// `npm run test:host` runs every test of this folder, and `npm run test:host -- lifecycle` those named.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/paths.mjs';
import { run } from '../../scripts/run.mjs';
import { withHost } from './support/prepare.mjs';

const folder = join(root, '__test__', 'host');
const all = readdirSync(folder).filter((file) => file.endsWith('.test.mjs'));
const named = process.argv.slice(2).map((name) => `${name}.test.mjs`);
const options = ['--test', '--test-reporter=spec', '--test-concurrency=2', '--test-timeout=600000'];

await withHost(() => {
  if (!run(process.execPath, [...options, ...(named.length > 0 ? named : all)], { cwd: folder }))
    process.exitCode = 1;
});
