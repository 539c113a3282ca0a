import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { until } from './wait.mjs';

/** Starts a file of `programs/` in a process of its own, and collects the lines that it prints. */
export function startUserProgram(t, name, args, nodeArgs = []) {
  const file = fileURLToPath(new URL(`programs/${name}.mjs`, import.meta.url));
  const child = spawn(process.execPath, [...nodeArgs, file, ...args.map(String)]);
  const stdout = [];
  const stderr = [];
  createInterface({ input: child.stdout }).on('line', (line) => stdout.push(line));
  createInterface({ input: child.stderr }).on('line', (line) => stderr.push(line));
  let exit;
  const closed = once(child, 'close').then(([code, signal]) => (exit = { code, signal }));

  async function kill() {
    child.kill('SIGKILL');
    await closed;
  }
  t.after(kill);

  const awaiting = (what) => () => `${what} of ${name}, which printed: ${[...stdout, ...stderr].join('\n')}`;
  return {
    stdout,
    stderr,
    kill,
    untilExit: () => until(() => exit, awaiting('the exit')),
    untilPrinted: (line) => until(() => stdout.includes(line), awaiting(`the line "${line}"`)),
  };
}
