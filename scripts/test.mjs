// Runs the Rust tests and those of __test__/, or the folders and files that are named,
// as in `npm test -- api reliability/crash`.
// With --quick the build is a debug build, and only the quick tests run by default. The Rust tests' name is `rust`.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ensureDependencies } from './dependencies.mjs';
import { root } from './paths.mjs';
import { findRedisServer } from './redis.mjs';
import { fail, run } from './run.mjs';
import { QUICK, runTestFiles, testFiles } from './test-files.mjs';

/** The packages whose dependencies a test file needs. The manual's samples use BullMQ, a peer in the benchmarks. */
const PACKAGES_OF_TESTS = {
  'docs/samples': ['bench', '__test__/frameworks'],
  'frameworks/dashboard': ['__test__/frameworks'],
  'examples/nestjs': ['examples/nestjs'],
};

const { values, positionals } = parseArgs({
  options: { quick: { type: 'boolean' } },
  allowPositionals: true,
});
const named = positionals.length > 0 ? positionals : ['rust', ...(values.quick ? QUICK : ['.'])];
const files = named.filter((name) => name !== 'rust').flatMap(testFiles);

if (values.quick) process.env.DIGIFORCE_QUEUE_DEBUG_BUILD = '1';
await import('./setup.mjs');
for (const [name, packages] of Object.entries(PACKAGES_OF_TESTS)) {
  if (!files.includes(testFiles(name)[0])) continue;
  for (const folder of packages) ensureDependencies(join(root, folder));
}
process.env.REDIS_SERVER = await findRedisServer().catch((error) => fail(error.message));

// It compiles, so it comes before the tests that have leases to renew.
const rustPassed = !named.includes('rust') || run('cargo', ['test', '--locked', '--quiet']);
const filesPassed = files.length === 0 || runTestFiles(files);

if (!rustPassed) console.log('FAILED rust');
if (!(rustPassed && filesPassed)) process.exitCode = 1;
