// `npm run test:host` runs every test of this folder, and `npm run test:host -- lifecycle` those named.
import { join } from 'node:path';
import { root } from '../../scripts/paths.mjs';
import { runTestFiles, testFiles } from '../../scripts/test-files.mjs';
import { withHost } from './support/prepare.mjs';

/** These wait most, so they start first. */
const LONGEST = ['host/workflows', 'host/start', 'host/outage'];

const named = process.argv.slice(2).map((name) => `host/${name}`);
const files = (named.length > 0 ? named : [...LONGEST, 'host']).flatMap(testFiles);
const options = { cwd: join(root, '__test__', 'host') };

await withHost(async () => {
  if (!(await runTestFiles(files, options))) process.exitCode = 1;
});
