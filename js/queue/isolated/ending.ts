// Says why a child has gone.
import { QueueError } from '../errors';
import { summarizeThrown } from '../values/thrown';
import { unpackThrown } from './packing';
import type { Answer, Exiting } from './protocol';
import { loadError } from './settings';
import type { Settings } from './settings';

/** All that is known of it. */
export interface Ending {
  code?: number | null;
  signal?: NodeJS.Signals | null;
  isOutOfMemory?: boolean;
  /** It was killed at its `loadTimeout`. */
  isLate?: boolean;
  lastWords?: Exiting;
  /** What its handler gave after an abort, or what its module threw. */
  answer?: Answer;
}

export function endError({ signal, code, isOutOfMemory, lastWords }: Ending, settings: Settings): QueueError {
  const ended = (how: string, options?: { cause: unknown }): QueueError =>
    new QueueError('PROCESS_ENDED', `the handler's process ${how}`, options);
  if (isOutOfMemory) {
    const message = `the handler's process passed its memory limit (maxMemoryMb: ${settings.maxMemoryMb})`;
    return new QueueError('OUT_OF_MEMORY', message);
  }
  if (lastWords?.uncaught) {
    const cause = unpackThrown(lastWords.uncaught);
    return ended(`crashed on an uncaught error: ${summarizeThrown(cause)}`, { cause });
  }
  if (!signal) return ended(`exited with code ${code}`);
  return ended(signal === 'SIGKILL' ? 'was killed by SIGKILL' : `crashed with ${signal}`);
}

export function endOfLoading(ending: Ending, settings: Settings): QueueError {
  if (ending.isLate)
    return loadError(settings, `it took longer than loadTimeout (${settings.loadTimeout} ms)`);
  const { answer } = ending;
  const cause = answer?.type === 'threw' ? unpackThrown(answer.thrown) : endError(ending, settings);
  return loadError(settings, summarizeThrown(cause), { cause });
}
