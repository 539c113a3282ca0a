import { spawnSync } from 'node:child_process';
import { root } from './paths.mjs';

/**
 * Ends the script with a message and no stack trace.
 * @param {string} message
 * @returns {never}
 */
export function fail(message) {
  console.error(message);
  process.exit(1);
}

/**
 * Runs a program in the checkout, with its output on the terminal.
 * @param {string} program
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 * @returns {boolean} Whether it succeeded.
 */
export function run(program, args, options) {
  const { status, error } = spawnSync(program, args, { cwd: root, stdio: 'inherit', ...options });
  if (error) console.error(`Could not run ${program}: ${error.message}`);
  return status === 0;
}

/**
 * Runs every step, even after a failure, so that one run shows all that is wrong. Then prints each step's time.
 * @param {[name: string, succeeds: () => boolean][]} steps
 */
export function runSteps(steps) {
  const summary = steps.map(([name, succeeds]) => {
    console.log(`\n== ${name}`);
    const start = performance.now();
    const ok = succeeds();
    if (!ok) process.exitCode = 1;
    const seconds = ((performance.now() - start) / 1000).toFixed(1);
    return `${ok ? 'ok    ' : 'FAILED'} ${seconds.padStart(6)} s  ${name}`;
  });
  console.log(`\n${summary.join('\n')}`);
}
