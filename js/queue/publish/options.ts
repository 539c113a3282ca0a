// Turns the arguments of a publish into the text that is stored. src/model/publish_options.rs lists the options.
import type { PublishOption } from '../native/addon';
import { settingsJson } from '../native/calls';
import type { ChannelPublishOptions, PublishDefaults } from '../types/publish';
import { QueueError } from '../errors';
import { toJson } from '../values/json';
import { loadNative } from '../native/load';
import { checkKeys } from '../values/known-keys';
import type { PublishOptions } from '../types/adapter';

const MAX_KEYS_REMEMBERED = 1000;

export interface Encoded {
  content: string;
  options: string;
  /** The options that Rust must check or act on; absent for an ordinary publish. */
  extras: string | undefined;
}

/** A publish's options, split into those that are stored with the message and those that go to Rust. */
export interface SortedOptions {
  stored: string;
  extras: Record<string, unknown> | undefined;
}

const NO_OPTIONS: SortedOptions = { stored: '{}', extras: undefined };

let lists: ReturnType<typeof readLists> | undefined;

/** The options that each call takes. They are read on first use, since importing the package must not load Rust. */
export function optionLists(): ReturnType<typeof readLists> {
  return (lists ??= readLists());
}

function readLists() {
  const { publishOptions } = loadNative();
  const [host, typed] = [publishOptions('hostPublish'), publishOptions('publish')];
  const names = (options: PublishOption[]): string[] => options.map(({ name }) => name);
  return {
    host,
    typed,
    hostNames: names(host),
    typedNames: [...names(typed), 'data'],
    channelNames: [...names(publishOptions('channel')), 'schema'],
    scheduleNames: names(publishOptions('schedule')),
    storedNames: names([...host, ...typed].filter(({ kind }) => kind !== 'extra')),
  };
}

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
  return sort(options, optionLists().host);
}

export function sortTypedOptions(
  options: ChannelPublishOptions | undefined,
  defaults: PublishDefaults,
): SortedOptions {
  const { typed, typedNames } = optionLists();
  checkKeys(options, typedNames, 'the publish options');
  const all: Record<string, unknown> = { ...defaults };
  for (const { name } of typed) {
    const value = options?.[name as keyof ChannelPublishOptions];
    if (value !== undefined && value !== null) all[name] = value;
  }
  const sorted = sort(all, typed);
  const data = options?.data ?? undefined;
  return data === undefined ? sorted : { ...sorted, stored: withData(sorted.stored, data) };
}

function sort(options: Record<string, unknown>, known: PublishOption[]): SortedOptions {
  let extras: Record<string, unknown> | undefined;
  let stored = options.timeout === 0 ? { ...options, timeout: loadNative().NO_TIMEOUT_MS } : options;
  for (const { name, kind } of known) {
    const value = options[name];
    if (value === undefined || (kind === 'count' && isCount(value))) continue;
    (extras ??= {})[name] = value;
    if (kind === 'extra') stored = { ...stored, [name]: undefined };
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
  const taken = optionLists().storedNames.find((name) => data[name] !== undefined);
  if (taken)
    throw new QueueError(
      'INVALID_OPTION',
      `data can not have the key ${taken}, which the queue itself stores`,
    );
  return toJson({ ...data, ...JSON.parse(stored) }, 'INVALID_OPTION', 'data');
}

/** Finds the keys that the host's interface stores as data, though their author probably expected them to act. */
export class InertOptions {
  readonly #seen = new Set([...optionLists().hostNames, 'timestamp']);

  /** Warns of each key only once. */
  check(options: PublishOptions | undefined, warn: (mistake: string | undefined) => void): void {
    for (const key in options) {
      if (this.#seen.has(key) || options[key] === undefined || this.#seen.size >= MAX_KEYS_REMEMBERED)
        continue;
      this.#seen.add(key);
      warn(loadNative().inertOption(key) ?? undefined);
    }
  }
}

export function checkChannel(channel: unknown): void {
  if (typeof channel !== 'string') {
    throw new QueueError('INVALID_ARGUMENT', `the channel must be a string, not ${typeof channel}`);
  }
  // A lone surrogate can not be written as UTF-8, so two different names would become one in Redis.
  if (!channel.isWellFormed())
    throw new QueueError('INVALID_ARGUMENT', 'the channel holds half a character (a lone surrogate)');
}

function isCount(value: unknown): boolean {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}
