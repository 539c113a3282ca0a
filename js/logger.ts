// Calls into users' code that must never take the process down: loggers, listeners, and whatever they throw.
import { inspect } from 'node:util';
import { QueueError } from './errors';
import type { Logger } from './types';

export type Log = (level: keyof Logger, message: string) => void;

const STDERR: Logger = {
  warn: (message) => console.error(message),
  error: (message) => console.error(message),
};

export function createLog(logger: Logger | undefined): Log {
  const target = logger ?? STDERR;
  const levels = ['debug', 'info', 'warn', 'error'] as const;
  if (
    !['object', 'function'].includes(typeof target) ||
    levels.some((level) => target[level] && typeof target[level] !== 'function')
  ) {
    throw new QueueError(
      'INVALID_OPTION',
      'logger must be an object with the functions debug, info, warn and error',
    );
  }
  // A logger that fails has nowhere to be reported.
  return (level, message) =>
    void guarded(
      () => target[level]?.(message),
      () => {},
    );
}

/** Calls `call` at once, and hands what it throws or rejects with to `failed`. */
export async function guarded(call: () => unknown, failed: (thrown: unknown) => void): Promise<void> {
  try {
    await call();
  } catch (thrown) {
    failed(thrown);
  }
}

/** The message on the first line, then the stack. */
export function describeThrown(thrown: unknown): string {
  try {
    const { cause } = Object(thrown) as Partial<Error>;
    return cause instanceof Error ? `${describe(thrown)}\nCaused by: ${describe(cause)}` : describe(thrown);
  } catch {
    return 'a value was thrown that can not be described';
  }
}

function describe(thrown: unknown): string {
  if (typeof thrown === 'string') return thrown;
  const { name, message, stack, errors } = Object(thrown) as Partial<AggregateError>;
  if (typeof message !== 'string' || typeof stack !== 'string')
    return inspect(thrown, { breakLength: Infinity });
  // A refused connection to a host with several addresses is an AggregateError with no message of its own.
  const text = message || (errors ?? []).map((error: Error | undefined) => error?.message).join('; ');
  return stack.includes(text) ? stack : `${name}: ${text}\n${stack}`;
}

/** Users' text within one log line. */
export function printable(text: string): string {
  const steering = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
  return text.slice(0, 2000).replace(steering, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

export function summarizeThrown(thrown: unknown): string {
  return printable(describeThrown(thrown).split('\n', 1)[0] ?? '');
}
