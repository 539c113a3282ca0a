// Runs the test suites: all of them, or those named, as in `npm test -- api reliability/crash`.
// With --quick the build is a debug build, and the suites are by default those of the API.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ensureDependencies } from './dependencies.mjs';
import { root } from './paths.mjs';
import { findRedisServer } from './redis.mjs';
import { fail, run } from './run.mjs';
import { QUICK, runTestFiles, testFiles } from './test-files.mjs';

// Those with the longest files come first, so that none ends the run alone.
const ALL = [
  'platforms',
  'shipping',
  'reliability',
  'operations',
  'examples',
  'docs',
  'digiforce',
  'upgrading',
  'groups',
  'schedules',
  'channels',
  'deployment',
  'api',
  'options',
];

const { values, positionals } = parseArgs({
  options: { quick: { type: 'boolean' } },
  allowPositionals: true,
});
const named = positionals.length > 0 ? positionals : ['rust', ...(values.quick ? QUICK : ALL)];
const files = named.filter((name) => name !== 'rust').flatMap(testFiles);

if (values.quick) process.env.DIGIFORCE_QUEUE_DEBUG_BUILD = '1';
await import('./setup.mjs');
// The manual's samples use BullMQ, which is among the benchmarks' peers.
if (named.some((name) => name.startsWith('docs'))) ensureDependencies(join(root, 'bench'));
process.env.REDIS_SERVER = await findRedisServer().catch((error) => fail(error.message));

// It compiles, so it comes before the tests that have leases to renew.
const rustPassed = !named.includes('rust') || run('cargo', ['test', '--locked', '--quiet']);
const filesPassed = files.length === 0 || (await runTestFiles(files));

if (!rustPassed) console.log('FAILED rust');
if (!(rustPassed && filesPassed)) process.exitCode = 1;
