// Runs the test suites: all of them, or those named, as in `npm test -- contract faults/crash`.
// With --quick the build is a debug build, and the suites are by default those of the API.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ensureDependencies } from './dependencies.mjs';
import { root } from './paths.mjs';
import { findRedisServer } from './redis.mjs';
import { fail, run } from './run.mjs';
import { runTestFiles, testFiles } from './test-files.mjs';

// All but `rust` are folders of __test__/. Those with the longest files come first, so that none ends the run alone.
// `servers` and `host` fetch much more, and have commands of their own.
const API = ['rust', 'groups', 'schedules', 'channel', 'contract', 'delay'];
const SUITES = ['packaging', 'chaos', 'operations', 'demo', 'docs', 'faults', 'compatibility', ...API];

const { values, positionals } = parseArgs({
  options: { quick: { type: 'boolean' } },
  allowPositionals: true,
});
const named = positionals.length > 0 ? positionals : values.quick ? API : SUITES;
const suites = named.map((name) => name.split('/')[0]);
const unknown = suites.find((suite) => !SUITES.includes(suite));
if (unknown !== undefined) {
  fail(`There is no suite ${JSON.stringify(unknown)}. The suites are ${SUITES.join(', ')}.`);
}
const files = named.filter((name) => name !== 'rust').flatMap(testFiles);

if (values.quick) process.env.DIGIFORCE_QUEUE_DEBUG_BUILD = '1';
await import('./setup.mjs');
// The manual's samples use BullMQ, which is among the benchmarks' peers.
if (suites.includes('docs')) ensureDependencies(join(root, 'bench'));
process.env.REDIS_SERVER = await findRedisServer().catch((error) => fail(error.message));

// It compiles, so it comes before the tests that have leases to renew.
const rustPassed = !named.includes('rust') || run('cargo', ['test', '--locked', '--quiet']);
const filesPassed = files.length === 0 || (await runTestFiles(files));

if (!rustPassed) console.log('FAILED rust');
if (!(rustPassed && filesPassed)) process.exitCode = 1;
