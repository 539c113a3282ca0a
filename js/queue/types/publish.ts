// The options of a typed channel's publish.

/** The wait before a retry. Meanwhile the message is a delayed one, which `runDelayed` can run early. */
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
  /**
   * When the handler's `signal` aborts, counted from its start. It does not end the attempt, as the adapter's
   * `deadline` does. 0 is never, and the default.
   */
  timeout?: number | undefined;
  backoff?: Backoff | undefined;
  /** How long the outcome stays for `status` and `result` after the message has ended. 0 by default. */
  keep?: number | undefined;
  /**
   * A whole number from -1,000 to 1,000; higher always runs sooner. 0 by default. It does not overtake messages
   * that a worker has already read ahead, or earlier messages of its own group.
   */
  priority?: number | undefined;
}

/** The publish options that can be combined with all others. */
export interface CommonPublishOptions extends PublishDefaults {
  /**
   * Up to 1,024 bytes. A group's messages run one at a time, in order. Groups take turns, and ungrouped messages
   * get every other turn.
   *
   * After a crash, the group waits until the lease runs out. A handler that has lost its lease and ignores its
   * `signal` can overlap the group's next message.
   */
  group?: string | undefined;
  /** Your own values, which the handler finds in `context.queueOptions`. */
  data?: Record<string, unknown> | undefined;
}

export interface UndebouncedOptions extends CommonPublishOptions {
  /**
   * Milliseconds before the message may run, by Redis's clock. It then takes its place in the order as if it had
   * been published at that time. A delay that runs out before the message reaches the channel, from an outbox for
   * example, counts as none.
   */
  delay?: number | undefined;
  /**
   * Your own `messageId`, of up to 1,024 bytes. Until that message has ended, another publish with this id is a
   * duplicate. An id that looks like a generated one gets `id:` before it, so use the `id` that `publish` returns.
   *
   * An id names its latest message. Publishing it again after the end deletes the earlier message's kept outcome.
   */
  id?: string | undefined;
  /**
   * Publishes to this channel with this key within `ttl` milliseconds store one message, whatever becomes of it. A
   * publish that is refused does not use up the key. Give a key the same `ttl` each time.
   */
  dedupe?: { key: string; ttl: number } | undefined;
  debounce?: undefined;
}

export interface DebouncedOptions extends CommonPublishOptions {
  /**
   * Publishes with this key become one message with the last payload. It runs `wait` after the last publish, and
   * at most `maxWait` after the first. A publish after its handler has started makes a new message, which waits
   * for that handler, so two runs of a key never overlap.
   */
  debounce?: { key: string; wait: number; maxWait?: number | undefined } | undefined;
  delay?: undefined;
  id?: undefined;
  dedupe?: undefined;
}

/** `debounce` decides which publishes are one message and when that runs, so it excludes `id`, `dedupe` and `delay`. */
export type ChannelPublishOptions = UndebouncedOptions | DebouncedOptions;
