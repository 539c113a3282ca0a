// Starts a child's process.
import { spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { PROGRAM } from './settings';
import type { Settings } from './settings';

/** Node's flags that would make the child run something else, or claim the parent's port. */
const NOT_INHERITED =
  /^(-(e|p|pe|i)|--(eval|print|interactive|input-type|debug-port|env-file[\w-]*|(inspect|watch|test|experimental-test)(-[\w-]+)?))(=|$)/;
/** One word of NODE_OPTIONS, which may have parts in quotes. */
const WORD = /(?:[^ "]|"(?:\\.|[^"\\])*")+/g;
const MAX_SEMI_SPACE_MB = 16;
/** So that the watch, which can say why, acts before V8 aborts. */
const HEAP_MARGIN_MB = 32;

export function launch({ file, maxMemoryMb }: Settings): ChildProcess {
  const flags = [...inherited(process.execArgv), ...heapFlags(maxMemoryMb)];
  const NODE_OPTIONS = inherited(process.env.NODE_OPTIONS?.match(WORD) ?? []).join(' ') || undefined;
  return spawn(process.execPath, [...flags, PROGRAM, file, String(maxMemoryMb)], {
    env: { ...process.env, NODE_OPTIONS },
    // The pipes are `REQUESTS`, `REPLIES` and `LIFELINE`. On Windows, the two that a socket reads must be overlapped.
    stdio: ['ignore', 'inherit', 'inherit', 'overlapped', 'pipe', 'overlapped'],
    // A process group of its own, which a terminal's Ctrl-C does not reach. Windows has none, but there a process
    // that is not detached ends with its parent.
    detached: process.platform !== 'win32',
    windowsHide: true,
  });
}

/** A word that is no flag is the value of the flag before it. */
function inherited(words: string[]): string[] {
  let isKept = true;
  return words.filter((word) => {
    if (word.startsWith('-')) isKept = !NOT_INHERITED.test(word.replaceAll('_', '-'));
    return isKept;
  });
}

/** V8 must know the limit, or it lets garbage pile up beyond it. */
function heapFlags(maxMemoryMb: number): string[] {
  if (maxMemoryMb === 0) return [];
  const semiSpace = Math.min(Math.ceil(maxMemoryMb / 32), MAX_SEMI_SPACE_MB);
  return [`--max-old-space-size=${maxMemoryMb + HEAP_MARGIN_MB}`, `--max-semi-space-size=${semiSpace}`];
}
