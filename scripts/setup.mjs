// Makes a fresh clone ready to run: dependencies, then the build. It must itself import no dependency.
import { ensureDependencies } from './dependencies.mjs';
import { root } from './paths.mjs';
import { run } from './run.mjs';

ensureDependencies(root);
if (!run(process.execPath, ['scripts/build.mjs'])) process.exit(1);
