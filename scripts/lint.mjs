// Every static check. Run it as `npm run lint`, which puts the tools on PATH.
import { run, runSteps } from './run.mjs';

const CHECKS = [
  'cargo fmt --check',
  'cargo clippy --locked --all-targets -- -D warnings',
  'oxlint --deny-warnings',
  'prettier --check --log-level warn .',
  'node scripts/build-types.mjs --check',
  'tsc',
];

runSteps(CHECKS.map((command) => [command, () => run(command, [], { shell: true })]));
