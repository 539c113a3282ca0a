// The options of a typed channel's publish.

/** The wait before a retry. */
export interface Backoff {
  /** `fixed` waits `delay`; `exponential` waits `delay × 2^retried` of the failed attempt. */
  type: 'fixed' | 'exponential';
  delay: number;
  /** The longest wait. */
  max?: number | undefined;
  /** From 0 to 1: a random share of up to this much is taken off each wait. */
  jitter?: number | undefined;
}

/** The options of a publish that a channel can have defaults for. Times are in milliseconds. */
export interface PublishDefaults {
  /** Retries after the first attempt. 0 by default. */
  maxRetries?: number | undefined;
  /** When the handler's `signal` aborts, counted from its start; 0 is never, and the default. */
  timeout?: number | undefined;
  backoff?: Backoff | undefined;
  /** How long the outcome stays for `status` and `result` after the message has ended. 0 by default. */
  keep?: number | undefined;
  /** A whole number from -1,000 to 1,000; higher runs sooner. 0 by default. */
  priority?: number | undefined;
}

/** The options that go with any other. */
export interface CommonPublishOptions extends PublishDefaults {
  /** Up to 1,024 bytes. A group's messages run one at a time, in order, and groups take turns. */
  group?: string | undefined;
  /** What the handler finds in `queueOptions`, beside the standard keys. */
  data?: Record<string, unknown> | undefined;
}

export interface UndebouncedOptions extends CommonPublishOptions {
  /** Milliseconds before the message may run, by Redis's clock. */
  delay?: number | undefined;
  /** Your own `messageId`, of up to 1,024 bytes. Until that message has ended, another publish is a duplicate. */
  id?: string | undefined;
  /** Publishes with this key within `ttl` milliseconds store one message. */
  dedupe?: { key: string; ttl: number } | undefined;
  debounce?: undefined;
}

export interface DebouncedOptions extends CommonPublishOptions {
  /** Publishes with this key become one message, with the last payload: `wait` after the last, and at most `maxWait` after the first. */
  debounce?: { key: string; wait: number; maxWait?: number | undefined } | undefined;
  delay?: undefined;
  id?: undefined;
  dedupe?: undefined;
}

/** `debounce` decides which publishes are one message and when that runs, so it excludes `id`, `dedupe` and `delay`. */
export type ChannelPublishOptions = UndebouncedOptions | DebouncedOptions;
