// Runs the test suites: all of them, or those named, as in `npm test -- contract delay`.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './paths.mjs';
import { findRedisServer } from './redis.mjs';
import { fail, run, runSteps } from './run.mjs';

/** Folders of __test__/. `servers` and `host` fetch much more, and have commands of their own. */
const FOLDERS = ['contract', 'delay', 'faults', 'chaos', 'operations', 'demo', 'packaging'];
const SUITES = ['rust', ...FOLDERS];

/** @param {string} suite */
function runSuite(suite) {
  if (suite === 'rust') return run('cargo', ['test', '--locked', '--quiet']);
  const folder = join('__test__', suite);
  const files = readdirSync(join(root, folder)).filter((file) => file.endsWith('.test.mjs'));
  if (files.length === 0) fail(`${folder} has no tests.`);
  const paths = files.map((file) => join(folder, file));
  return run(process.execPath, ['--test', '--test-reporter=spec', '--test-concurrency=2', ...paths]);
}

const named = process.argv.slice(2);
const unknown = named.find((suite) => !SUITES.includes(suite));
if (unknown) fail(`There is no suite ${JSON.stringify(unknown)}. The suites are ${SUITES.join(', ')}.`);

await import('./setup.mjs');
process.env.REDIS_SERVER = await findRedisServer().catch((error) => fail(error.message));
runSteps((named.length > 0 ? named : SUITES).map((suite) => [suite, () => runSuite(suite)]));
