// Every static check. Run it as `npm run lint`, which puts the tools on PATH.
import { join } from 'node:path';
import { ensureDependencies } from './dependencies.mjs';
import { root } from './paths.mjs';
import { run, runSteps } from './run.mjs';

const CHECKS = [
  'cargo fmt --check',
  'cargo clippy --locked -- -D warnings',
  'node scripts/layers.mjs',
  'oxlint --deny-warnings',
  'prettier --check --log-level warn .',
  // It runs clippy on the tests.
  'node scripts/build-types.mjs --check',
  'tsc',
  'tsc --project bench',
];

ensureDependencies(root);
ensureDependencies(join(root, 'bench'));
runSteps(CHECKS.map((command) => [command, () => run(command, [], { shell: true })]));
