// Finds test files, and runs them side by side.
import { existsSync, readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, relative } from 'node:path';
import { finished } from 'node:stream/promises';
import { run } from 'node:test';
import { spec } from 'node:test/reporters';
import { root } from './paths.mjs';
import { fail } from './run.mjs';

const tests = join(root, '__test__');
const SUFFIX = '.test.mjs';

/** A file computes for about two thirds of its time. With more at once, a starved process would lose its lease. */
const FILES_AT_ONCE = Math.ceil(1.5 * availableParallelism());

/** Ends a file that hangs, so that the run goes on and names it. */
const FILE_TIMEOUT_MS = 600_000;

/** These fetch much more than the others, so each has a command of its own and is no part of the folder above it. */
const SEPARATE = ['deployment/servers', 'digiforce/host', 'platforms/others'];

/** What an adapter promises on every runtime. */
export const CONTRACT = [
  'api/*',
  'options',
  'channels/json',
  'upgrading/original-fleet',
  'upgrading/original-format',
];

/** The tests that need one server and little time. */
export const QUICK = ['groups', 'schedules', 'channels/*', 'deployment', ...CONTRACT, 'api/delay'];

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
  const folder = join(tests, name.replace(/\*$/, ''));
  if (!existsSync(folder)) return [folder + SUFFIX].filter(existsSync);
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (entry.name.endsWith(SUFFIX)) return join(folder, entry.name);
    const inner = `${name}/${entry.name}`;
    return entry.isDirectory() && !name.endsWith('*') && !SEPARATE.includes(inner) ? filesOf(inner) : [];
  });
}

/**
 * Runs every file, even after a failure. They start in the order given.
 * @param {string[]} files From `testFiles`.
 * @param {{ cwd?: string }} [options]
 * @returns {Promise<boolean>} Whether all passed.
 */
export async function runTestFiles(files, { cwd = root } = {}) {
  process.chdir(cwd);
  // Node.js 20 parses these at each start, which triples its cost. Of all that the tests start, only npm needs them.
  process.env.NPM_EXTRA_CA_CERTS ??= process.env.NODE_EXTRA_CA_CERTS ?? '';
  delete process.env.NODE_EXTRA_CA_CERTS;

  let passed = true;
  /** @type {string[]} */
  const summary = [];
  const report = run({ files: [...new Set(files)], concurrency: FILES_AT_ONCE, timeout: FILE_TIMEOUT_MS })
    .on('test:fail', () => (passed = false))
    .on('test:complete', ({ name, details }) => {
      if (!files.includes(name)) return;
      const seconds = (details.duration_ms / 1000).toFixed(1).padStart(6);
      summary.push(`${details.passed ? 'ok    ' : 'FAILED'} ${seconds} s  ${relative(tests, name)}`);
    })
    .compose(new spec());
  report.pipe(process.stdout);
  await finished(report);
  console.log(`\n${summary.sort().reverse().join('\n')}`);
  return passed;
}
