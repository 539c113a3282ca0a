// The whole build: the Rust core, then dist/. Arguments go to build-native.mjs.
// DIGIFORCE_QUEUE_SKIP_BUILD=1 keeps the binaries that are there, as when a release is packed.
import { run } from './run.mjs';

const keepBinaries = process.env.DIGIFORCE_QUEUE_SKIP_BUILD === '1';
const built =
  (keepBinaries || run(process.execPath, ['scripts/build-native.mjs', ...process.argv.slice(2)])) &&
  run(process.execPath, ['scripts/build-js.mjs']);
if (!built) process.exit(1);
