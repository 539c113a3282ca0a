// Runs other programs.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { root } from '../../scripts/paths.mjs';

/** Starts a program with none of this shell's queue settings. Its output grows in `stdout` and `stderr`. */
export function startProgram(program, args, { url, env, ...options } = {}) {
  const child = spawn(program, args, {
    ...options,
    env: { PATH: process.env.PATH, QUEUE_ADAPTER_REDIS_URL: url, ...env },
  });
  const running = { child, stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => (running[stream] += text));
  }
  // A command that refuses its arguments exits without reading its input.
  child.stdin.on('error', () => {});
  running.ended = once(child, 'close').then(([code, signal]) => ({ ...running, code, signal }));
  return running;
}

/** Runs Node in the checkout with this shell's variables, and resolves to `{ code, stdout, stderr }`. */
export function runNode(args, { env } = {}) {
  const { child, ended } = startProgram(process.execPath, args, {
    cwd: root,
    env: { ...process.env, ...env },
    timeout: 60_000,
  });
  child.stdin.end();
  return ended;
}

/** Resolves to the program's standard output, and rejects with all its output when it fails. */
export async function run(cwd, program, args, env = {}) {
  const options = { cwd, env: { ...process.env, ...env }, timeout: 600_000 };
  const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}
