// Turns the arguments of a publish into the text that is stored.
import { settingsJson } from './binding';
import { QueueError } from './errors';
import { summarizeThrown } from './logger';
import type { PublishOptions } from './types';

export interface Encoded {
  content: string;
  options: string;
  /** The options that Rust must check or act on; absent for an ordinary publish. */
  extras: string | undefined;
}

export function encode(
  message: unknown,
  options: PublishOptions | undefined,
  traceparent: string | undefined,
): Encoded {
  const content = toJson(message, 'INVALID_MESSAGE', 'the message');
  if (options === undefined || options === null) {
    return { content, options: '{}', extras: traceparent && settingsJson({ traceparent }) };
  }
  if (typeof options !== 'object' || Array.isArray(options)) {
    throw new QueueError('INVALID_OPTION', 'the publish options must be an object');
  }
  const { timeout, maxRetries, retried, backoff, delay, dedupe } = options;
  const isSteered = delay !== undefined || dedupe !== undefined;
  const isOrdinary =
    !isSteered &&
    backoff === undefined &&
    !traceparent &&
    isCount(timeout) &&
    isCount(maxRetries) &&
    isCount(retried);
  const extras = isOrdinary
    ? undefined
    : settingsJson({ timeout, maxRetries, retried, backoff, delay, dedupe, traceparent });
  // Handlers publish again with the options that they were given, so these two must not be among them.
  const stored = isSteered ? { ...options, delay: undefined, dedupe: undefined } : options;
  const text = toJson(stored, 'INVALID_OPTION', 'the publish options');
  if (!text.startsWith('{'))
    throw new QueueError('INVALID_OPTION', 'the publish options must be a plain object');
  return { content, options: text, extras };
}

export function checkChannel(channel: unknown): void {
  if (typeof channel !== 'string') {
    throw new QueueError('INVALID_ARGUMENT', `the channel must be a string, not ${typeof channel}`);
  }
  // It has no UTF-8, so two different names would become one in Redis.
  if (!channel.isWellFormed())
    throw new QueueError('INVALID_ARGUMENT', 'the channel holds half a character (a lone surrogate)');
}

function isCount(value: number | undefined): boolean {
  return value === undefined || (Number.isSafeInteger(value) && value >= 0);
}

function toJson(value: unknown, code: 'INVALID_MESSAGE' | 'INVALID_OPTION', what: string): string {
  let text: string | undefined;
  try {
    text = JSON.stringify(value);
  } catch (cause) {
    throw new QueueError(code, `JSON can not hold ${what}: ${summarizeThrown(cause)}`, { cause });
  }
  if (text === undefined) throw new QueueError(code, `JSON can not hold ${what}, which is ${typeof value}`);
  return text;
}
