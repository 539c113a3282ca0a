// `npm run test:host` runs every test of this folder, and `npm run test:host -- lifecycle` those named.
import { join } from 'node:path';
import { root } from '../../../scripts/paths.mjs';
import { runTestFiles, testFiles } from '../../../scripts/test-files.mjs';
import { withHost } from './prepare.mjs';

const named = process.argv.slice(2);
const files = (named.length > 0 ? named : ['*']).flatMap((name) => testFiles(`digiforce/host/${name}`));

await withHost(() => {
  if (!runTestFiles(files, join(root, '__test__/digiforce/host'))) process.exitCode = 1;
});
