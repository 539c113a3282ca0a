// Calls into users' code that must never take the process down: loggers and listeners.
import { inCleanContext } from '../guest/async-context';
import { QueueError } from '../errors';
import { LogLimit } from './log-limit';
import type { Logger } from '../types/adapter';

const MAX_WARNINGS_REMEMBERED = 1000;

const STDERR: Logger = {
  warn: (message) => console.error(message),
  error: (message) => console.error(message),
};

export class Log {
  readonly #logger: Logger;
  // A logger that fails has nowhere to be reported.
  readonly #limit = new LogLimit(
    (level, message) => void guarded(() => this.#logger[level]?.(message), ignore),
  );
  readonly #warned = new Set<string>();

  constructor(given: Logger | undefined) {
    const logger = (this.#logger = given ?? STDERR);
    const levels = ['debug', 'info', 'warn', 'error'] as const;
    if (
      !['object', 'function'].includes(typeof logger) ||
      levels.some((level) => logger[level] && typeof logger[level] !== 'function')
    ) {
      throw new QueueError(
        'INVALID_OPTION',
        'logger must be an object with the functions debug, info, warn and error',
      );
    }
  }

  /** `kind` names the statement that writes the line. */
  write(level: keyof Logger, kind: string, message: string): void {
    this.#limit.log(level, kind, message);
  }

  /** For a mistake in the program, which would else be reported with every message. */
  warnOnce(channel: string, mistake: string | undefined): void {
    if (mistake === undefined || this.#warned.size >= MAX_WARNINGS_REMEMBERED) return;
    const line = aboutChannel(channel, mistake);
    if (this.#warned.has(line)) return;
    this.#warned.add(line);
    this.write('warn', 'mistake', line);
  }

  flush(): void {
    this.#limit.flush();
  }
}

function ignore(): void {}

/** Calls `call` at once in a clean async context, and hands what it throws or rejects with to `failed`. */
export async function guarded(call: () => unknown, failed: (thrown: unknown) => void): Promise<void> {
  try {
    await inCleanContext(call);
  } catch (thrown) {
    failed(thrown);
  }
}

export function aboutChannel(channel: string, text: string): string {
  return `redis queue channel (${printable(channel)}): ${printable(text)}`;
}

/** Users' text within one log line. */
export function printable(text: string): string {
  const steering = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
  return text.slice(0, 2000).replace(steering, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}
