// Turns the arguments of a publish into the text that is stored.
import { settingsJson } from '../native/calls';
import type { ChannelPublishOptions, PublishDefaults } from '../types/publish';
import { QueueError } from '../errors';
import { toJson } from '../values/json';
import { loadNative } from '../native/load';
import { NO_TIMEOUT } from '../run/signal';
import { checkKeys } from '../values/known-keys';
import type { PublishOptions } from '../types/adapter';

/**
 * - `count` is stored, and goes to Rust only to be refused, so that an ordinary publish pays for no check.
 * - `unstored` is kept out of `queueOptions`, since handlers publish again with the options that they were given.
 */
type Kinds = Record<string, 'count' | 'stored' | 'unstored'>;

const SHARED: Kinds = {
  timeout: 'count',
  maxRetries: 'count',
  backoff: 'stored',
  delay: 'unstored',
  dedupe: 'unstored',
};
/** The host's interface is released, and stores any other key as data. So it gains none. */
const HOST_ONLY: Kinds = { retried: 'count' };
const TYPED_ONLY: Kinds = {
  id: 'unstored',
  keep: 'unstored',
  debounce: 'unstored',
  group: 'unstored',
  priority: 'unstored',
};

const HOST_OPTIONS = Object.entries({ ...SHARED, ...HOST_ONLY });
const HOST_NAMES = HOST_OPTIONS.map(([name]) => name);
const TYPED_OPTIONS = Object.entries({ ...SHARED, ...TYPED_ONLY });
const TYPED_NAMES = [...TYPED_OPTIONS.map(([name]) => name), 'data'];
const STORED_NAMES = HOST_OPTIONS.filter(([, kind]) => kind !== 'unstored').map(([name]) => name);
const MAX_KEYS_REMEMBERED = 1000;

export interface Encoded {
  content: string;
  options: string;
  /** The options that Rust must check or act on; absent for an ordinary publish. */
  extras: string | undefined;
}

/** A publish's options: what is stored with the message, and what steers it. */
export interface SortedOptions {
  stored: string;
  extras: Record<string, unknown> | undefined;
}

const NO_OPTIONS: SortedOptions = { stored: '{}', extras: undefined };

export function encode(
  message: unknown,
  { stored, extras }: SortedOptions,
  traceparent: string | undefined,
): Encoded {
  const all = traceparent ? { ...extras, traceparent } : extras;
  return {
    content: toJson(message, 'INVALID_MESSAGE', 'the message'),
    options: stored,
    extras: all && settingsJson(all),
  };
}

export function sortHostOptions(options: PublishOptions | undefined): SortedOptions {
  if (options === undefined || options === null) return NO_OPTIONS;
  if (typeof options !== 'object' || Array.isArray(options)) {
    throw new QueueError('INVALID_OPTION', 'the publish options must be an object');
  }
  return sort(options, HOST_OPTIONS);
}

export function sortTypedOptions(
  options: ChannelPublishOptions | undefined,
  defaults: PublishDefaults,
): SortedOptions {
  checkKeys(options, TYPED_NAMES, 'the publish options');
  const all: Record<string, unknown> = { ...defaults };
  for (const [name] of TYPED_OPTIONS) {
    const value = options?.[name as keyof ChannelPublishOptions];
    if (value !== undefined && value !== null) all[name] = value;
  }
  const sorted = sort(all, TYPED_OPTIONS);
  const data = options?.data ?? undefined;
  return data === undefined ? sorted : { ...sorted, stored: withData(sorted.stored, data) };
}

function sort(options: Record<string, unknown>, known: [string, Kinds[string]][]): SortedOptions {
  let extras: Record<string, unknown> | undefined;
  let stored = options.timeout === 0 ? { ...options, timeout: NO_TIMEOUT } : options;
  for (const [name, kind] of known) {
    const value = options[name];
    if (value === undefined || (kind === 'count' && isCount(value))) continue;
    (extras ??= {})[name] = value;
    if (kind === 'unstored') stored = { ...stored, [name]: undefined };
  }
  const text = toJson(stored, 'INVALID_OPTION', 'the publish options');
  if (!text.startsWith('{'))
    throw new QueueError('INVALID_OPTION', 'the publish options must be a plain object');
  return { stored: text, extras };
}

function withData(stored: string, data: Record<string, unknown>): string {
  if (Object.prototype.toString.call(data) !== '[object Object]') {
    throw new QueueError('INVALID_OPTION', 'data must be a plain object');
  }
  const taken = STORED_NAMES.find((name) => data[name] !== undefined);
  if (taken)
    throw new QueueError(
      'INVALID_OPTION',
      `data can not have the key ${taken}, which the queue itself stores`,
    );
  return toJson({ ...data, ...JSON.parse(stored) }, 'INVALID_OPTION', 'data');
}

/** Finds the keys that the host's interface stores as data, though their author probably expected them to act. */
export class InertOptions {
  readonly #seen = new Set([...HOST_NAMES, 'timestamp']);

  /** Tells of each key once. */
  check(options: PublishOptions | undefined, warn: (mistake: string | undefined) => void): void {
    for (const key in options) {
      if (this.#seen.has(key) || options[key] === undefined || this.#seen.size >= MAX_KEYS_REMEMBERED)
        continue;
      this.#seen.add(key);
      warn(loadNative().inertOption(key, HOST_NAMES, Object.keys(TYPED_ONLY)) ?? undefined);
    }
  }
}

export function checkChannel(channel: unknown): void {
  if (typeof channel !== 'string') {
    throw new QueueError('INVALID_ARGUMENT', `the channel must be a string, not ${typeof channel}`);
  }
  // It has no UTF-8, so two different names would become one in Redis.
  if (!channel.isWellFormed())
    throw new QueueError('INVALID_ARGUMENT', 'the channel holds half a character (a lone surrogate)');
}

function isCount(value: unknown): boolean {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}
