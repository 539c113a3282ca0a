// The public types of batch handlers.

export interface BatchEvent<Message = unknown, Result = unknown> {
  /** When it returns, the items with no verdict have succeeded. When it throws, they have failed. */
  process: (batch: BatchItem<Message, Result>[], context: BatchContext) => unknown;
  /** Most messages in a call, up to 10,000. A batch also ends at 64 MiB. */
  size: number;
  /** How long a message may wait for others. 0 by default. */
  wait?: number | undefined;
  /** Calls that run at once in this process; 0 is unlimited. 1 by default. */
  concurrency?: number | undefined;
  /** All of a batch's messages have one group. */
  by?: 'group' | undefined;
  /** `split` halves a batch that throws until each culprit is alone. It is for handlers that do all or nothing. */
  onError?: 'fail' | 'split' | undefined;
  /** While it returns false or throws, nothing starts. It must not be async. */
  idle?: (() => boolean) | undefined;
  /** How long `idle` may be false before messages already read are released. 250 by default. */
  interval?: number | undefined;
}

/** One message of a batch. Its first verdict counts, and takes effect when the call ends. */
export interface BatchItem<Message = unknown, Result = unknown> {
  message: Message;
  messageId: string;
  /** New for each publish, and the same through retries and replays: the key for an idempotent handler. */
  key: string;
  /** Attempts that failed before this one. */
  retried: number;
  /** 1, plus the deliveries that ended in a crash. */
  deliveries: number;
  group: string | undefined;
  /** Fails it as if its own handler had thrown this, which may be a `PermanentError` or a `RetryLater`. */
  fail: (error: unknown) => void;
  succeed: (result?: Result) => void;
}

export interface BatchContext {
  channel: string;
  /** Aborts after the shortest `timeout` of the messages, at the `deadline`, when a lease is lost and when `drain` or `close` times out. */
  signal: AbortSignal;
}
