// `npm run test:host` runs every test of this folder, and `npm run test:host -- lifecycle` those named.
import { join } from 'node:path';
import { root } from '../../../scripts/paths.mjs';
import { runTestFiles, testFiles } from '../../../scripts/test-files.mjs';
import { withHost } from './prepare.mjs';

/** These wait most, so they start first. */
const LONGEST = ['workflows', 'start', 'outage'];

const named = process.argv.slice(2);
const files = (named.length > 0 ? named : [...LONGEST, '*']).flatMap((name) =>
  testFiles(`digiforce/host/${name}`),
);
const options = { cwd: join(root, '__test__/digiforce/host') };

await withHost(async () => {
  if (!(await runTestFiles(files, options))) process.exitCode = 1;
});
