// Runs the test suites: all of them, or those named, as in `npm test -- contract faults/crash`.
import { findRedisServer } from './redis.mjs';
import { fail, run } from './run.mjs';
import { runTestFiles, testFiles } from './test-files.mjs';

/** Folders of __test__/. `servers` and `host` fetch much more, and have commands of their own. */
const FOLDERS = [
  'faults',
  'compatibility',
  'delay',
  'channel',
  'groups',
  'schedules',
  'chaos',
  'demo',
  'docs',
  'packaging',
  'operations',
  'contract',
];
const SUITES = ['rust', ...FOLDERS];

const named = process.argv.length > 2 ? process.argv.slice(2) : SUITES;
const suites = named.map((name) => name.split('/')[0]);
const unknown = suites.find((suite) => !SUITES.includes(suite));
if (unknown !== undefined) {
  fail(`There is no suite ${JSON.stringify(unknown)}. The suites are ${SUITES.join(', ')}.`);
}
const files = named.filter((name) => name !== 'rust').flatMap(testFiles);

await import('./setup.mjs');
process.env.REDIS_SERVER = await findRedisServer().catch((error) => fail(error.message));

// It compiles, so it comes before the tests that have leases to renew.
const rustPassed = !named.includes('rust') || run('cargo', ['test', '--locked', '--quiet']);
const filesPassed = files.length === 0 || (await runTestFiles(files));

if (!rustPassed) console.log('FAILED rust');
if (!(rustPassed && filesPassed)) process.exitCode = 1;
