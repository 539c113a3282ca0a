// Finds test files, and hands them to `node --test`.
import { existsSync, readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, posix } from 'node:path';
import { root } from './paths.mjs';
import { fail, run } from './run.mjs';

const tests = join(root, '__test__');
const SUFFIX = '.test.mjs';

/** A file computes for about two thirds of its time. With more at once, a starved process would lose its lease. */
const FILES_AT_ONCE = Math.ceil(1.5 * availableParallelism());

/** Ends a file that hangs, so that the run goes on and names it. From Node.js 24 it ends the test that hangs. */
const TIMEOUT_MS = 600_000;

/** These fetch much more than the others, so each has a command of its own and is no part of the folder above it. */
const SEPARATE = ['deployment/servers', 'digiforce/host', 'platforms/others', 'transactions/heavy'];

/** What an adapter promises on every runtime. */
export const CONTRACT = [
  'api/*',
  'options',
  'channels/json',
  'upgrading/original-fleet',
  'upgrading/original-format',
];

/** The tests that need one server and little time. */
export const QUICK = [
  'groups',
  'schedules',
  'steps',
  'batches',
  'autoscaling',
  'inbox',
  'testing/advance',
  'testing/context',
  'testing/settled',
  'isolated/handlers',
  'channels/*',
  'deployment',
  ...CONTRACT,
  'api/delay',
];

/**
 * @param {string} name In __test__/: a file, as `api/logs`, a folder, as `api`, or one less its subfolders, as `api/*`.
 * @returns {string[]} Paths.
 */
export function testFiles(name) {
  const files = filesOf(name);
  return files.length > 0 ? files : fail(`__test__/ has no tests under the name ${JSON.stringify(name)}.`);
}

/**
 * @param {string} name
 * @returns {string[]}
 */
function filesOf(name) {
  const file = join(tests, name + SUFFIX);
  if (existsSync(file)) return [file];
  const folder = join(tests, name.replace(/\*$/, ''));
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (entry.name.endsWith(SUFFIX)) return join(folder, entry.name);
    if (entry.name === 'node_modules') return [];
    const inner = posix.join(name, entry.name);
    return entry.isDirectory() && !name.endsWith('*') && !SEPARATE.includes(inner) ? filesOf(inner) : [];
  });
}

/**
 * Runs every file, even after a failure. Node.js starts them in the order of their paths.
 * @param {string[]} files From `testFiles`.
 * @param {string} [cwd]
 * @returns {boolean} Whether all passed.
 */
export function runTestFiles(files, cwd = root) {
  // Node.js 20 parses these at each start, which triples its cost. Of all that the tests start, only npm needs them.
  const { NODE_EXTRA_CA_CERTS = '', ...others } = process.env;
  const env = { NPM_EXTRA_CA_CERTS: NODE_EXTRA_CA_CERTS, ...others };
  const flags = [
    '--test-reporter=spec',
    `--test-concurrency=${FILES_AT_ONCE}`,
    `--test-timeout=${TIMEOUT_MS}`,
  ];
  return run(process.execPath, ['--test', ...flags, ...files], { cwd, env });
}
