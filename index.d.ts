// Generated from js/index.ts by `npm run build:types`. Do not edit.

/**
 * A handler for many messages at once. Rates and the channel's `concurrency` count messages, so they can make a
 * batch smaller. Under a rate, a batch has at most `burst` messages and does not wait for more.
 *
 * A message that does not fit the schema never enters a batch. One that has been through more than one crash runs
 * alone.
 */
export interface BatchEvent<Message = unknown, Result = unknown> {
  /**
   * When it returns, the items for which you called neither `fail` nor `succeed` have succeeded, even behind a
   * failed item of their group. When it throws or passes the `deadline`, they have failed. In a group only the
   * first of them fails, and the later ones go back behind it without using up a retry.
   *
   * After four calls in a row have thrown with no success, each group's share of a batch shrinks, down to 32
   * messages, until a call succeeds.
   */
  process: (batch: BatchItem<Message, Result>[], context: BatchContext) => unknown;
  /** The most messages in one call, up to 10,000. A batch also ends at 64 MiB. */
  size: number;
  /**
   * How long a message may wait for others, from when it was published or fell due. 0 by default. With
   * `maxDeliveries: 1`, only the groups of `by: 'group'` wait, since a crash would kill any message that waited in
   * the process.
   */
  wait?: number | undefined;
  /** How many calls run at once in this process; 0 is unlimited. 1 by default. */
  concurrency?: number | undefined;
  /** Makes each batch hold only one group's messages. Ungrouped messages get batches of their own. */
  by?: 'group' | undefined;
  /**
   * `split` halves a batch that throws until each bad message is alone, without using up retries. Use it only for
   * a handler that does all or nothing. An error that every message causes costs two calls for each, so throw
   * `RetryLater`, which is not split, when a whole service is down.
   */
  onError?: 'fail' | 'split' | undefined;
  /** While it returns false or throws, nothing starts. It must not be async. */
  idle?: (() => boolean) | undefined;
  /** How long `idle` may be false before messages already read are released. 250 by default. */
  interval?: number | undefined;
}

/** One message of a batch. The first call of `fail` or `succeed` counts, and takes effect when the handler ends. */
export interface BatchItem<Message = unknown, Result = unknown> {
  message: Message;
  messageId: string;
  /** Use this as an idempotency key. It is new for each publish, and stays the same through retries and replays. */
  key: string;
  /** How many attempts failed before this one. */
  retried: number;
  /** Starts at 1, and goes up each time a worker crashes while it has the message. */
  deliveries: number;
  group: string | undefined;
  /** Fails this message as if a handler had thrown `error`, which may be a `PermanentError` or a `RetryLater`. */
  fail: (error: unknown) => void;
  succeed: (result?: Result) => void;
}

export interface BatchContext {
  channel: string;
  /** Aborts after the shortest `timeout` of the messages, at the `deadline`, when a lease is lost and when `drain` or `close` times out. */
  signal: AbortSignal;
}

/** A channel has one or more states, listed worst first. All but `backlog`, `busy` and `idle` need attention. */
export type ChannelState =
  /** A consumer's event loop has been blocked for 2 s or more. */
  | 'blocked'
  /**
   * A handler is still running a second after its signal aborted. A `timeout` of 15,000 does not count, since
   * Digiforce gives that to every message.
   */
  | 'hung'
  /** There are waiting or active messages, but no live consumer. */
  | 'unserved'
  /** A delayed message or a schedule is more than 3 s late. */
  | 'overdue'
  /** The channel has reached `maxLen`. */
  | 'full'
  /** At least five recent attempts have failed, and they are at least a quarter of all. */
  | 'failing'
  /** A dead letter is holding up its group. */
  | 'heldGroups'
  /** The channel, or every group that has work, has to wait before it may start a message. */
  | 'resting'
  /** `RetryLater` or a schema has postponed all recent attempts. */
  | 'putOff'
  /** The backlog is growing, or is 30 s old and not shrinking. */
  | 'lagging'
  /** The oldest waiting message is older than the alert threshold, or the backlog needs longer than that to clear. */
  | 'behind'
  /** The channel has dead letters. */
  | 'dead'
  | 'paused'
  /** A message has waited for more than 5 s. */
  | 'backlog'
  /** The channel has work or has just done some, and is keeping up. */
  | 'busy'
  | 'idle';

export interface ChannelSummary {
  name: string;
  states: ChannelState[];
  waiting: number;
  active: number;
  delayed: number;
  parked: number;
  dead: number;
  /** The number of live consumers. */
  consumers: number;
  oldestWaitingMs: number;
  /** Attempts that ended per second, over the last 15 s, or over the last ten attempts if those took longer. */
  perSecond: number;
  /** Messages that recently arrived per second, including retries. Null when there is too little data. */
  incomingPerSecond: number | null;
  /** How the latest attempts ended, however long ago that was. */
  lastAttempts: {
    done: number;
    failed: number;
    putOff: number;
  };
  /** An estimate of how long the backlog will take. Null when there is none, or it is not shrinking. */
  clearsInMs: number | null;
  /** What to raise to clear the backlog sooner. Null unless consumers are working through a backlog. */
  bottleneck: 'consumers' | 'rate' | 'limit' | 'concurrency' | 'groups' | null;
}

/** A row has `error` if the channel cannot be read, because its key has the wrong type or its shard is down. */
export type SummaryRow =
  | ChannelSummary
  | {
      name: string;
      error: string;
    };

/** One minute in which a channel did some work. */
export interface HistoryMinute {
  /** The start of the minute, in milliseconds since 1970 by Redis's clock. */
  at: number;
  done: number;
  /** Attempts that ended in a retry or a dead letter. */
  failed: number;
  /** The mean time that a message waited for its attempt. */
  waitMs: number;
  /** The mean time that an attempt ran. */
  runMs: number;
}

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
  dedupe?:
    | {
        key: string;
        ttl: number;
      }
    | undefined;
  debounce?: undefined;
}

export interface DebouncedOptions extends CommonPublishOptions {
  /**
   * Publishes with this key become one message with the last payload. It runs `wait` after the last publish, and
   * at most `maxWait` after the first. A publish after its handler has started makes a new message, which waits
   * for that handler, so two runs of a key never overlap.
   */
  debounce?:
    | {
        key: string;
        wait: number;
        maxWait?: number | undefined;
      }
    | undefined;
  delay?: undefined;
  id?: undefined;
  dedupe?: undefined;
}

/** `debounce` decides which publishes are one message and when that runs, so it excludes `id`, `dedupe` and `delay`. */
export type ChannelPublishOptions = UndebouncedOptions | DebouncedOptions;
type Json =
  | string
  | number
  | boolean
  | null
  | undefined
  | void
  | readonly Json[]
  | {
      [key: string]: Json;
    };

/** A value as JSON gives it back: a `Date` is a string, and an instance has its fields but no methods. */
export type Received<Value> = Value extends {
  toJSON(...args: never[]): infer Given;
}
  ? Received<Given>
  : Value extends Json
    ? Value
    : Value extends (...args: never[]) => unknown
      ? undefined
      : Value extends object
        ? {
            [Key in keyof Value]: Received<Value[Key]>;
          }
        : Value;
type Uninferred<Value> = [Value][Value extends unknown ? 0 : never];

export type ScheduleTiming = (
  | {
      /**
       * Five fields, or six with seconds first; or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`. `?`
       * means `*`. With both a day of the month and a day of the week, it runs on either. A pattern that never
       * runs is refused.
       *
       * When the clocks change, a fixed time in the skipped hour runs at the end of that hour, and one in the
       * repeated hour runs the first time. A pattern with `*` or `/` in its seconds, minutes or hours has no runs
       * in the skipped hour, and runs in both of the repeated ones.
       */
      cron: string;
      every?: undefined;
    }
  | {
      /**
       * Milliseconds, at least 100. They count from `startAt`, or else from when this timing was first stored, so
       * runs do not drift. It ignores clock changes, so use `cron` for a time of day.
       */
      every: number;
      cron?: undefined;
    }
) & {
  /** An IANA name, for `cron`. UTC by default. */
  timeZone?: string | undefined;
  /**
   * For runs that fell due while the channel was paused or had no subscriber, or that were noticed over 60 s late:
   * `once`, the default, publishes one message for the last of them, and `skip` publishes none.
   */
  missed?: 'once' | 'skip' | undefined;
  /**
   * What to do while an earlier message of the schedule has not ended, including one from `runSchedule` or a
   * replay: `skip` (the default) or `allow`.
   */
  overlap?: 'skip' | 'allow' | undefined;
  /** A number is milliseconds since 1970. A run may fall exactly on this or on `endAt`. */
  startAt?: Date | number | undefined;
  endAt?: Date | number | undefined;
};

export type ScheduleDefinition<Message = unknown> = ScheduleTiming & {
  message: Message;
  /** Publish options for its messages, which override the channel's defaults. */
  options?:
    | Pick<CommonPublishOptions, 'maxRetries' | 'backoff' | 'timeout' | 'group' | 'priority' | 'keep'>
    | undefined;
};

/** Times are milliseconds since 1970, by Redis's clock. */
export interface StoredSchedule {
  id: string;
  cron: string | null;
  every: number | null;
  /** Null for a schedule that this release cannot read, which it leaves to the instances that can. */
  timeZone: string | null;
  /** The time of the next run. Null once the schedule has ended. */
  nextAt: number | null;
  /** The `scheduledAt` of its last message, not counting those of `runSchedule`. */
  lastAt: number | null;
  /** How many runs were skipped. */
  skipped: number;
  /** The last five scheduled runs, and up to three recent ones from `runSchedule`, newest first. */
  runs: ScheduleRun[];
}

export interface ScheduleRun {
  /** When the run was due. For several skipped runs, this is the latest. */
  scheduledAt: number;
  /**
   * `cancelled` includes a message that was removed, cleared or dropped. A dead letter that is purged stays `dead`.
   * `unknown` means that the message has gone and its end was not recorded, as when Digiforce's original adapter
   * ran it.
   */
  state: 'waiting' | 'delayed' | 'active' | 'parked' | 'done' | 'dead' | 'cancelled' | 'skipped' | 'unknown';
  /** Left out for a skipped run. */
  messageId?: string;
  /** Set while `status` can still find the message. */
  stored?: true;
  /** Set if `runSchedule` started the run. */
  byHand?: true;
  endedAt?: number;
  /** The beginning of the error with which the message last became a dead letter. */
  error?: string;
  /** Set if the message became a dead letter and was replayed. */
  replayed?: true;
  /** How many skipped runs this stands for. Runs that are skipped in a row are listed once for each `cause`. */
  count?: number;
  cause?: 'missed' | 'overlap' | 'full' | 'damaged';
}

/** A Standard Schema, such as one from zod or valibot. */
export interface Schema<Input = unknown, Output = Input> {
  readonly '~standard': {
    readonly validate: (value: unknown) => SchemaResult<Output> | Promise<SchemaResult<Output>>;
    readonly types?:
      | {
          readonly input: Input;
          readonly output: Output;
        }
      | undefined;
  };
}

export type SchemaResult<Output> =
  | {
      readonly value: Output;
      readonly issues?: undefined;
    }
  | {
      readonly issues: ReadonlyArray<{
        readonly message: string;
        readonly path?:
          | ReadonlyArray<
              | PropertyKey
              | {
                  readonly key: PropertyKey;
                }
            >
          | undefined;
      }>;
    };

/**
 * Work in steps, each of which is stored in Redis and then never runs again. The handler itself runs again from
 * the top after each wait, so what it does outside a step must be safe to repeat. A step is known by its name,
 * which a message may use once.
 *
 * When the handler awaits a wait and no step is running, the message is parked, and that call of the handler is
 * abandoned without running `catch` or `finally`. The same happens at a stop, a `deadline`, a `RetryLater` or a
 * lost lease. `timeout` and `deadline` count each call separately.
 *
 * The queue cannot see other promises, so race a wait only against steps. If an abandoned handler continues anyway
 * and returns, that ends the message. If it throws, the attempt fails, and if it calls a step, the message becomes
 * a dead letter.
 *
 * Await other steps before a step, and not inside its work. While another step still runs, one that has thrown
 * `RetryLater` runs again in place after its delay, since the other may be waiting for it.
 *
 * A step that fails rejects with a `StepError`, which has the original error's `name`, `message` and `code`, but
 * not its class. The message's next retry runs that step again, unless the handler has called another step after
 * the failure.
 */
export interface Steps {
  /** Calls `work`, unless an earlier run has stored its result. The result passes through JSON even the first time. */
  run<Result>(
    name: string,
    work: (context: StepContext) => Result | PromiseLike<Result>,
    options?: StepOptions,
  ): Promise<Received<Result>>;
  /** Parks the message until a `Date`, or for so many milliseconds from the first call. */
  sleep(name: string, time: number | Date): Promise<void>;
  /**
   * Parks the message until `channel.notify` brings the event, and gives its value.
   *
   * A wait that loses a `Promise.race` leaves the notification for a later wait. For that, give the race the wait
   * itself, or what its `then` returns. Behind an `async` function the queue cannot see it lose, and it may take a
   * notification until a later wait for that event replaces it.
   */
  waitFor<Value = unknown>(name: string, options?: WaitOptions<Value>): Promise<Received<Value>>;
  /**
   * Publishes a child, parks the message until that has ended, and gives its result. The child needs no `keep`. If
   * it becomes a dead letter, or is cancelled or deleted, this rejects with `CHILD_FAILED`.
   *
   * Children that are still unfinished when their parent finishes are cancelled. Those of a dead parent continue
   * until it is purged. A child in the same channel and group as one of its ancestors is refused, since it could
   * wait for ever.
   */
  call<Message = unknown, Result = unknown>(
    name: string,
    channel: ChildChannel<Message, Result>,
    message: Uninferred<Message>,
    options?: ChildOptions,
  ): Promise<Received<Result>>;
  /** Publishes a child for each message, and gives each one's result or failure, like `Promise.allSettled`. */
  map<Message = unknown, Result = unknown>(
    name: string,
    channel: ChildChannel<Message, Result>,
    messages: readonly Uninferred<Message>[],
    options: MapOptions<Message> & {
      settled: true;
    },
  ): Promise<PromiseSettledResult<Received<Result>>[]>;
  /**
   * Publishes a child for each message, and gives their results in order. If any fails, it rejects with
   * `CHILD_FAILED` once all have ended.
   */
  map<Message = unknown, Result = unknown>(
    name: string,
    channel: ChildChannel<Message, Result>,
    messages: readonly Uninferred<Message>[],
    options?: MapOptions<Message> & {
      settled?: false | undefined;
    },
  ): Promise<Received<Result>[]>;
  /** For a `settled` that is known only at run time. */
  map<Message = unknown, Result = unknown>(
    name: string,
    channel: ChildChannel<Message, Result>,
    messages: readonly Uninferred<Message>[],
    options?: MapOptions<Message> & {
      settled?: boolean | undefined;
    },
  ): Promise<Received<Result>[] | PromiseSettledResult<Received<Result>>[]>;
  /** Publishes a message once, and resolves when it is stored. */
  publish<Message = unknown>(
    name: string,
    channel: ChildChannel<Message, unknown>,
    message: Uninferred<Message>,
    options?: ChannelPublishOptions,
  ): Promise<{
    id: string;
  }>;
}

/**
 * A channel on the same Redis, whose defaults and schema then apply, or the name of one. While it is full, a step
 * waits for room. A handler's `step.publish` calls to one channel are stored in call order.
 */
export type ChildChannel<Message, Result> =
  | {
      readonly name: string;
      publish(message: Message): Promise<unknown>;
      result(id: string): Promise<Result>;
    }
  | string;

export interface StepContext {
  /** An idempotency key. It is unique to this step of this message, and the same for each try. */
  key: string;
  /** Aborts at the step's `timeout`, and when the handler's signal does. A cancel aborts neither. */
  signal: AbortSignal;
  /** How many tries of this step failed before this one. */
  retried: number;
}

export interface StepOptions {
  /** Retries of this step, which use up none of the message's. 0 by default. A `PermanentError` skips both kinds. */
  maxRetries?: number | undefined;
  /** The wait before a retry, during which the message is parked. The default is the message's own backoff. */
  backoff?: Backoff | undefined;
  /** When the step's `signal` aborts, counted from the start of each try; 0 is never, and the default. */
  timeout?: number | undefined;
}

export interface WaitOptions<Value = unknown> {
  /** The step's name by default. To take several notifications, give steps different names and the same `event`. */
  event?: string | undefined;
  /** The wait rejects with `TIMEOUT` after this many milliseconds. There is no limit by default. */
  timeout?: number | undefined;
  /** A value that does not fit fails the step with `INVALID_MESSAGE`. The output is stored, and so passes through JSON. */
  schema?: Schema<unknown, Value> | undefined;
}

/** The options of a publish, except for `id`, `dedupe` and `debounce`. */
export interface ChildOptions extends UndebouncedOptions {
  id?: undefined;
  dedupe?: undefined;
}

export interface MapOptions<Message = unknown> {
  /** The most children that may be unfinished at a time. There is no limit by default. */
  concurrency?: number | undefined;
  options?: ChildOptions | ((message: Message, index: number) => ChildOptions | undefined) | undefined;
}

export type StepKind = 'run' | 'sleep' | 'waitFor' | 'call' | 'map' | 'publish';

export interface StepStatus {
  name: string;
  kind: StepKind;
  /** A `run` is `waiting` before a retry. `replaced` is a wait whose event a later wait has taken over. */
  state: 'running' | 'waiting' | 'done' | 'failed' | 'cancelled' | 'replaced';
  startedAt: number;
  endedAt?: number;
  /** When a waiting step's sleep, timeout or backoff ends. */
  dueAt?: number;
  /** For a `waitFor`. */
  event?: string;
  /** How many of its own retries the step has used; left out when there are none. */
  retried?: number;
  /** The beginning of its latest error. */
  error?: string;
  /** For a `call` or a `publish`. */
  child?: {
    channel: string;
    messageId: string;
  };
  /** For a `map`. A child's `messageId` is `idPrefix` and its number, from 1. */
  children?: {
    channel: string;
    idPrefix: string;
    total: number;
    done: number;
    failed: number;
  };
}

/**
 * Where the adapter writes its log lines. A level that is missing is skipped. A retry is logged at `info`, and a
 * dead letter at `warn`.
 *
 * After ten lines of one kind about one channel, only one is logged every 5 s, with a count of the rest. Alerts
 * and operators' changes are always logged. A logger may publish its lines to the queue.
 */
export interface Logger {
  debug?: ((message: string) => unknown) | undefined;
  info?: ((message: string) => unknown) | undefined;
  warn?: ((message: string) => unknown) | undefined;
  error?: ((message: string) => unknown) | undefined;
}

/** PEM text. */
export type Pem = string | Uint8Array | (string | Uint8Array)[];

export interface TlsOptions {
  /**
   * The certificates to trust in place of Node's and the system's roots. A self-signed server certificate works
   * too. `QUEUE_TLS_CA_FILE`
   */
  ca?: Pem | undefined;
  /** The client's certificate chain. `QUEUE_TLS_CERT_FILE` */
  cert?: Pem | undefined;
  /** The client's private key. `QUEUE_TLS_KEY_FILE` */
  key?: Pem | undefined;
  /**
   * The name to expect in the server's certificate, in place of its host. Under Sentinel or Cluster, every node's
   * certificate needs this name. `QUEUE_TLS_SERVERNAME`
   */
  servername?: string | undefined;
  /** False accepts any certificate, with a warning. `QUEUE_TLS_REJECT_UNAUTHORIZED`; true by default. */
  rejectUnauthorized?: boolean | undefined;
}

export interface Credentials {
  /** The URL's user name by default. */
  username?: string | undefined;
  password: string;
}

/** A subscribed channel that goes above one of these raises an `alert` event and a warning. 0 turns one off. */
export interface AlertThresholds {
  /** Active messages. `QUEUE_ALERT_PENDING`; 10,000 by default. */
  pending?: number | undefined;
  /** Age of the oldest waiting message. `QUEUE_ALERT_OLDEST_WAITING_MS`; 900,000 by default. */
  oldestWaitingMs?: number | undefined;
  /** Dead letters. `QUEUE_ALERT_DEAD`; 1,000 by default. */
  dead?: number | undefined;
}

/** OpenTelemetry objects from `@opentelemetry/api`. Either may be left out. Errors that they throw are ignored. */
export interface TelemetryOptions {
  meter?: object | null | undefined;
  tracer?: object | null | undefined;
}

/** Each scalar option falls back to its environment variable, then to its default. Times are in milliseconds. */
export interface AdapterOptions {
  /**
   * The Redis URL, such as `redis://user:password@host:6379/0`. Either this or `QUEUE_ADAPTER_REDIS_URL` is
   * required.
   *
   * Put an IPv6 address in brackets. In `redis://word@host`, the word is tried as a password and then as a user.
   * Unknown query parameters are ignored with a warning, but unknown TLS parameters are refused.
   */
  url?: string | undefined;
  /**
   * Goes before every key and pub/sub topic, so that several queues can share a Redis. `QUEUE_PREFIX`; none by
   * default.
   *
   * It may have up to 128 bytes of letters, digits and punctuation, without braces. A prefix prevents mix-ups, but
   * only an ACL denies access.
   */
  prefix?: string | undefined;
  /** This instance's name in Redis's consumer group. Random by default. */
  instanceId?: string | number | undefined;
  /** By default, warnings and errors go to stderr. */
  logger?: Logger | undefined;
  /** Retries after the first try of `connect()`. `QUEUE_CONNECTION_RETRY_MAX_ATTEMPTS`; 20 by default. */
  connectionRetryMaxAttempts?: number | undefined;
  /** The wait between two tries of `connect()`. `QUEUE_CONNECTION_RETRY_DELAY`; 200 by default. */
  connectionRetryDelay?: number | undefined;
  /** The most messages to read ahead beyond the free slots; 0 is off. `QUEUE_READ_AHEAD`; 512 by default. */
  readAhead?: number | undefined;
  /**
   * Whether each subscription reads on a connection of its own, or all share 12. With `'shared'`, a large read
   * holds up the other channels on its connection. `QUEUE_READ_CONNECTIONS`; `'own'` by default.
   */
  readConnections?: 'own' | 'shared' | undefined;
  /** How long a publish waits through an outage. `QUEUE_PUBLISH_TIMEOUT`; 60,000 by default. */
  publishTimeout?: number | undefined;
  /** The largest message that may be published, in bytes. `QUEUE_MAX_MESSAGE_SIZE`; 16 MiB by default. */
  maxMessageSize?: number | undefined;
  /**
   * How long an instance may be silent before others take over its messages; at least 1,000. `QUEUE_LEASE`; 10,000
   * by default.
   */
  lease?: number | undefined;
  /**
   * The `lease` for consumers that do not renew theirs, such as Digiforce's original adapter.
   * `QUEUE_FOREIGN_LEASE`; 3,600,000 by default.
   */
  foreignLease?: number | undefined;
  /**
   * How long a process keeps its messages while its event loop is blocked. An attempt under a `deadline` keeps its
   * message until the process answers again or dies. `QUEUE_MAX_STALL`; 600,000 by default.
   */
  maxStall?: number | undefined;
  /** An attempt that runs for this long fails, and frees its slot; 0 is off. `QUEUE_DEADLINE`; off by default. */
  deadline?: number | undefined;
  /** The `timeout` of a `drain` or `close` that is given none; 0 is off. `QUEUE_STOP_TIMEOUT`; off by default. */
  stopTimeout?: number | undefined;
  /**
   * A message becomes a dead letter once this many of its deliveries have ended in a crash. With 1, so does every
   * message that was running beside the one that caused the crash. `QUEUE_MAX_DELIVERIES`; 5 by default.
   */
  maxDeliveries?: number | undefined;
  /**
   * The most waiting and active messages in a channel, and separately the most delayed ones. `QUEUE_MAX_LEN`;
   * 1,000,000 by default.
   *
   * A retry, a replay or a delayed message that falls due is never refused, so they can exceed it. Once the two
   * counts add up to twice `maxLen`, every publish is refused, whatever `overflow` says.
   */
  maxLen?: number | undefined;
  /**
   * What a publish to a full channel does: it rejects with `QUEUE_FULL`, or the oldest waiting message becomes a
   * dead letter or is dropped. A message with a group or a priority is never evicted, and never evicts another.
   * `QUEUE_OVERFLOW`; `'reject'` by default.
   */
  overflow?: 'dead-letter' | 'reject' | 'drop' | undefined;
  /**
   * Beyond this many dead letters, a message that fails deletes the oldest one, and a publish that would overflow
   * into them is refused. `QUEUE_DEAD_LETTER_MAX_LEN`; none by default.
   */
  deadLetterMaxLen?: number | undefined;
  /**
   * How many replicas must have a `publish`, a `notify` or a `cancel` before it resolves. The last two reject after a
   * second without them, and may have taken effect. `QUEUE_WAIT_REPLICAS`; 0 by default.
   */
  waitReplicas?: number | undefined;
  /**
   * The backoff for messages that have none of their own. `QUEUE_BACKOFF_TYPE` and `QUEUE_BACKOFF_DELAY`; none by
   * default.
   */
  backoff?: Backoff | undefined;
  tls?: TlsOptions | undefined;
  /** Replaces all of `tls` for connections to the Sentinels. Its variables start with `QUEUE_SENTINEL_TLS_`. */
  sentinelTls?: TlsOptions | undefined;
  /**
   * Supplies credentials that expire. It is called for each new connection, and has 10 s to answer. A connection
   * that is open does not log in again.
   *
   * While it is late or fails, or the event loop is blocked, its last answer is used.
   */
  credentials?: (() => Credentials | PromiseLike<Credentials>) | undefined;
  /**
   * Uses only a host name's IPv4 or IPv6 addresses; 0 uses both. In contrast, `?family=` in the URL only tries that
   * family first. `QUEUE_FAMILY`; 0 by default.
   */
  family?: 0 | 4 | 6 | undefined;
  /**
   * Where to reach each node that Sentinel or Cluster announces as `host:port`. List the replicas too, since they
   * may become primaries. A node's certificate may be for either host. `QUEUE_NODE_ADDRESS_MAP`
   */
  nodeAddressMap?:
    | Record<
        string,
        | string
        | {
            host: string;
            port: number;
          }
      >
    | undefined;
  alerts?: AlertThresholds | undefined;
  /**
   * Whether subscribers add their work to each channel's history in Redis. A crash loses the last 3 s of it, and an
   * adapter records only its first 10,000 channels. `QUEUE_HISTORY`; true by default.
   */
  history?: boolean | undefined;
  telemetry?: TelemetryOptions | undefined;
}

/** The options that are stored with a message. Unknown keys are kept. */
export interface QueueOptions {
  /** When the handler's `signal` aborts, counted from its start; 0 is never. 15,000 by default, unless the handler is a typed channel's. */
  timeout?: number | undefined;
  /** Retries after the first attempt. 0 by default. */
  maxRetries?: number | undefined;
  /** How many retries have been used. */
  retried?: number | undefined;
  timestamp?: number | undefined;
  /** Without it, and without a default on the adapter, a retry is immediate. */
  backoff?: Backoff | undefined;
  [key: string]: unknown;
}

/**
 * The options of `queue.publish(name, …)`, the interface that Digiforce calls. Any other key is stored as data,
 * and reaches the handler in `queueOptions`. That includes `group`, which has no effect here apart from one
 * warning: use `queue.channel(name)` for it.
 */
export interface PublishOptions extends QueueOptions {
  /** Milliseconds before the message may run, by Redis's clock. */
  delay?: number | undefined;
  /** Publishes with this key on this channel within `ttl` milliseconds store one message. */
  dedupe?:
    | {
        key: string;
        ttl: number;
      }
    | undefined;
}

export interface Enqueued {
  /** The `messageId` that the handler will see. For a duplicate, that of the first message. */
  id: string;
  duplicate: boolean;
}

/**
 * A handler's second argument. Each attempt starts with every `AsyncLocalStorage` empty, wherever you subscribed
 * or published.
 */
export interface MessageContext {
  channel: string;
  /** The message's id in the `pending` list. It changes when the message is retried, released or replayed. */
  id: string;
  /** The id that `publish` returned. It never changes, but your own `id` may be used again for a later message. */
  messageId: string;
  /** Use this as an idempotency key. It is new for each publish, and stays the same through retries and replays. */
  key: string;
  /** How many attempts failed before this one. */
  retried: number;
  /** Starts at 1, and goes up each time a worker crashes while it has the message. */
  deliveries: number;
  group: string | undefined;
  /** For a schedule's message: its due time, in milliseconds since 1970. */
  scheduledAt?: number | undefined;
  /** 0 for a message that has none. */
  priority: number;
  /**
   * Aborts after `timeout`, at the `deadline`, when the lease is lost, and when `drain` or `close` times out. It
   * also aborts on `cancel`, unless the message has steps.
   */
  signal: AbortSignal;
  /** The stored options, with the keys of `data`. A `timeout` of 0 shows as 2,147,483,647. */
  queueOptions: QueueOptions;
  /**
   * Reports any JSON of up to 16 KiB, for `status` and `result`. The latest value is written at most ten times a
   * second, so `onProgress` may skip some. It throws for a wrong value, but never because of Redis.
   */
  progress(value: unknown): void;
  /** For work that takes several steps, waits, or has children. */
  step: Steps;
  /** For middleware around a batch handler: the call's items. The other fields are then those of the first. */
  batch?: readonly BatchItem[] | undefined;
}

/**
 * Wraps an attempt, or a whole call of a batch handler. `next` runs the remaining middleware and the handler.
 *
 * The attempt ends with the handler's result or error, even if a middleware drops the result or catches the error.
 * A middleware can throw an error of its own. If it returns without calling `next`, the handler is skipped and the
 * middleware's value is the result. When a message is parked, `next` resolves to `undefined`, and the middleware
 * runs again when the message wakes.
 */
export type Middleware = (context: MessageContext, next: () => Promise<unknown>) => unknown;

/**
 * An attempt of this adapter that threw or passed its `deadline`, or a malformed message. The `failed` event does
 * not report a crash, a cancel, or a message that `RetryLater` or a schema has postponed.
 */
export interface Failure {
  channel: string;
  messageId: string;
  /** What was thrown. */
  error: unknown;
  /** How many attempts failed before this one. */
  retried: number;
  /** False when it becomes a dead letter. */
  willRetry: boolean;
}

export interface QueueEvent<Message = unknown> {
  /** The handler. The attempt has failed when it throws or rejects. */
  process(message: Message, context: MessageContext): unknown;
  /**
   * While it returns false or throws, nothing starts. It must not be async: a promise counts as true, with a
   * warning.
   */
  idle?: (() => boolean) | undefined;
  /** How many handlers run at once in this process; 0 is unlimited. 1 by default. */
  concurrency?: number | undefined;
  /** How long `idle` may be false before messages already read are released. 250 by default. */
  interval?: number | undefined;
}

/**
 * For `drain` and `close`. Both wait for every handler, and after 5 s they log which messages they are waiting
 * for. A handler with steps is waited for only until its running steps are stored. If Redis is unreachable,
 * `close` gives up on what it could not write after 3.5 s without progress.
 *
 * A handler that wants to stop the adapter must write `void queue.close()`. If it awaits the call, it would wait
 * for itself, so the call rejects with `AWAITED_IN_HANDLER` while the stop continues. That cannot be detected
 * through a promise that is awaited in two places, and such a stop waits until its timeout.
 */
export interface CloseOptions {
  /**
   * After this many milliseconds, running handlers have their signals aborted, and get one second to clean up, in
   * which they can still publish. Their messages go back to the queue without using up a retry. The default is the
   * adapter's `stopTimeout`.
   */
  timeout?: number | undefined;
}

/** Lists are oldest first. An empty page is the end. */
export interface Page {
  /** The `id` of the last item of the previous page. It still works if that message has gone. */
  after?: string | undefined;
  /** From 1 to 1,000; 100 by default. A page also ends once it holds 64 MiB. */
  limit?: number | undefined;
}

export interface SearchPage extends Page {
  /**
   * Finds messages with this text in their payload, ids, group or error, ignoring case. It must not be empty. A
   * generated id is found by 13 or more of its characters, and a dead letter's `reason` other than `failed` by the
   * whole word. Options and steps are not searched.
   *
   * There is no index, so a search reads messages until its page is full. It does so in small pieces, and other
   * work continues.
   */
  search?: string | undefined;
}

/** Unlike a search, these match exactly. A message must pass every filter that you give. */
export interface ExactFilter {
  /** Finds the messages of this group. */
  group?: string | undefined;
  /** Finds messages whose `messageId` starts with this, such as the children of a `map`. */
  idPrefix?: string | undefined;
}

export interface ContentPage extends SearchPage, ExactFilter {
  /** A `content` of more bytes than this is cut short, and comes as JSON text with `truncated: true`. */
  maxContentBytes?: number | undefined;
}

export interface DeadLetterPage extends ContentPage {
  /** Finds dead letters with this error. Give a whole `error` from `deadErrors`, or from one dead letter. */
  error?: string | undefined;
}

/** Selects the dead letters that `deadLetters` lists for the same filter. Give at least one field. */
export type DeadLetterFilter = Pick<DeadLetterPage, 'search' | 'error' | 'group' | 'idPrefix'> &
  (
    | {
        search: string;
      }
    | {
        error: string;
      }
    | {
        group: string;
      }
    | {
        idPrefix: string;
      }
  ) & {
    all?: undefined;
  };

export interface ConsumerStats {
  /** The consumer's `instanceId`. */
  name: string;
  /** How many messages it has, running or read ahead. */
  active: number;
  /** Time since its last sign of life. */
  idleMs: number;
  live: boolean;
  /** Null for a consumer that renews nothing, such as the original adapter. */
  lease: number | null;
  /** Set for a live consumer, such as the original adapter, that ignores the channel's limits, groups or priorities. */
  ignoresLimits?: true;
  /** Set for a live consumer whose event loop has been blocked for 2 s or more. */
  blocked?: true;
  /** How many of its handlers still run after their timeout or abort; left out when there is none. */
  hung?: number;
  /** How many of the hung handlers have lost their messages. Only restarting the process is sure to end them. */
  abandoned?: number;
  /** Its host name and process id. Left out for the original adapter. */
  process?: string;
}

export interface ChannelStats {
  waiting: number;
  /**
   * How many of the waiting messages are still in the inbox, where no list shows them; left out when there are
   * none.
   */
  inbox?: number;
  /** Messages that a consumer is running or has read ahead. */
  active: number;
  delayed: number;
  /** Messages whose steps wait for a time, a notification or children. They do not count as waiting. */
  parked: number;
  dead: number;
  /** Dead letters that hold their groups; left out when there are none. */
  heldGroups?: number;
  paused: boolean;
  /**
   * How many more messages could be running now if there were enough workers. Scale on this plus `active`.
   *
   * It includes delays, sleeps and schedules that are due, a dead worker's messages, the inbox, and children that
   * are yet to be sent. It can be too high for those, and when more than 64 groups are ready. Each channel of a
   * shared limit counts all that the limit allows.
   */
  runnable: number;
  /** What holds back the other messages that wait or are due; left out when nothing does. */
  limitedBy?: 'paused' | 'resting' | 'rate' | 'concurrency' | 'groups';
  /** Set while the whole channel waits for a `RetryLater` or its rate. */
  rest?: Rest;
  /** How long the oldest waiting message has been waiting; 0 when there is none. */
  oldestWaitingMs: number;
  /** The age of the oldest active message; 0 when there is none. */
  oldestActiveMs: number;
  consumers: ConsumerStats[];
}

/** A time during which a group or a channel starts no messages. */
export interface Rest {
  /** Milliseconds since 1970, by Redis's clock. */
  until: number;
  /** `backoff` and `delay` are those of a group's first message. `limit` and `missingLimit` mean a shared limit. */
  cause: 'retryLater' | 'backoff' | 'delay' | 'rate' | 'limit' | 'missingLimit';
}

/** Each is left out for a message that has none. */
export interface GroupAndPriority {
  group?: string;
  priority?: number;
}

export interface PendingMessage<Message = unknown> extends GroupAndPriority {
  id: string;
  messageId: string;
  /** Included only if you ask for the page with `maxContentBytes`. */
  content?: Received<Message> | string | null;
  truncated?: true;
  consumer: string;
  deliveries: number;
  /** Time since it began to wait. */
  ageMs: number;
  /** How long its consumer has had it. */
  heldMs: number;
  /** Time since its lease was last renewed. */
  idleMs: number;
  /** Appears once the message has been active for about a second, and never for the original adapter's messages. */
  stage?: 'running' | 'readAhead';
  /**
   * Set if its handler is still running a second after its signal aborted. Digiforce's default `timeout` of 15,000
   * does not count.
   */
  hung?: true;
}

export interface DeadLetter<Message = unknown> extends GroupAndPriority {
  /** The entry's id among the dead letters. */
  id: string;
  messageId: string;
  /** The parsed message, or the raw text if that is not JSON. Null when the entry had no content. */
  content: Received<Message> | string | null;
  reason: 'failed' | 'crashed' | 'malformed' | 'overflow';
  /**
   * The error's message on the first line, then its stack, followed by its inner errors and causes, in up to
   * 16,000 characters. It includes `code` and `status`. Other fields may hold credentials, so they are shown only
   * for an error with no message or code, and fields such as `password` are masked.
   */
  error: string;
  retried: number;
  /** Milliseconds since 1970, by Redis's clock. */
  deadAt: number;
  /** Set if its group is stopped until this dead letter is replayed or purged. */
  holdsGroup?: true;
  truncated?: true;
}

/**
 * The dead letters whose errors differ only in their stacks, or in ids, numbers, times and addresses. Statuses and
 * error codes, such as `HTTP 404` or `exit code 137`, are kept apart. An id that looks like an ordinary word
 * counts as a word.
 */
export interface DeadError {
  /** The message and its causes, with `<*>` for each id or number. */
  error: string;
  count: number;
  /** When the first of them became a dead letter, in milliseconds since 1970 by Redis's clock. */
  firstAt: number;
  lastAt: number;
}

/** What somebody has done from a dashboard or the command. */
export interface LoggedChange {
  /** Milliseconds since 1970, by Redis's clock. */
  at: number;
  by: string;
  change: string;
  /** The messages that `change` names. */
  messageIds?: string[];
}

export interface DelayedMessage<Message = unknown> extends GroupAndPriority {
  /** Its id in this list, which equals its `messageId` unless it is waiting for a retry. */
  id: string;
  messageId: string;
  content: Received<Message> | string | null;
  retried: number;
  /** Milliseconds since 1970, by Redis's clock. */
  dueAt: number;
  truncated?: true;
}

export interface ReplayOptions {
  /** Forgets the messages' steps, which then run again with new keys. Without it they resume at the one that failed. */
  restart?: boolean | undefined;
}

export interface ReplayResult {
  replayed: number;
  /**
   * How many dead letters were not replayed, because a newer message has the same `id` option. One that holds its
   * group is replayed anyway.
   */
  remaining: number;
  /** The same number as `remaining`, but left out when it is 0. */
  idInUse?: number;
}

export interface Health {
  /**
   * `down` means that Redis does not answer. `degraded` means that it does, but a Cluster shard has no primary, a
   * handler is hung, an outbox cannot use its database, or some of the adapter's work is failing.
   */
  status: 'ok' | 'degraded' | 'down' | 'closed';
  /** The time of a round trip to Redis; null if it did not answer. */
  latencyMs: number | null;
  /** What is wrong; null when nothing is. */
  error: string | null;
  /** How many times a connection was opened again since `connect`. */
  reconnects: number;
  /** Publishes that Redis has not confirmed yet, including those that the Digiforce plugin has saved to disk. */
  waitingPublishes: number;
  /**
   * Handlers that are still running a second after a `deadline`, a lost lease, `requeue` or `drain` aborted them.
   * Their slots are freed, unless they are isolated.
   */
  hungHandlers: number;
}

export interface Alert {
  channel: string;
  /** `heldGroups` counts the dead letters that hold their groups. */
  kind: keyof AlertThresholds | 'heldGroups';
  state: 'raised' | 'cleared';
  value: number;
  threshold: number;
}

export interface ChannelOptions<Input = unknown, Output = Input> extends PublishDefaults {
  /**
   * Checks each message when it is published, and again before its handler. The input is stored, and the handler
   * gets the output. The schema sees the message after JSON, where a `Date` is a string. It may be asynchronous,
   * and publishes still keep their order. To type the result too, write
   * `channel<z.input<typeof schema>, Result, z.output<typeof schema>>`.
   *
   * A publish that does not fit rejects with `INVALID_MESSAGE`. A stored message that does not fit is postponed,
   * for a time that grows from a second to a minute, without using up a retry. Its group waits for it. After 15
   * minutes it becomes a `malformed` dead letter.
   */
  schema?: Schema<Input, Output> | undefined;
}

export interface ChannelEvent<Message = unknown, Result = unknown> {
  /** The handler. The attempt has failed when it throws or rejects. */
  process: (message: Message, context: MessageContext) => Result | PromiseLike<Result>;
  /** While it returns false, throws or returns a promise, nothing starts. An async function is refused. */
  idle?: (() => boolean) | undefined;
  /** How many handlers run at once in this process; 0 is unlimited. 1 by default. */
  concurrency?: number | undefined;
  /** How long `idle` may be false before messages already read are released. 250 by default. */
  interval?: number | undefined;
}

/**
 * A rate limit. Starts are evenly spaced by Redis's clock, and no window of `per` milliseconds has more than
 * `max + burst`.
 *
 * To keep that promise, the gap between starts is `(per + slack) / max`, where the slack is 1% of `per`, but at
 * least 2 ms and at most 20 ms. A short `per` loses more, so write `{ max: 1000, per: 1000 }` rather than
 * `{ max: 10, per: 10 }`. A process whose event loop is often blocked reaches less than the rate, and never more.
 */
export interface Rate {
  max: number;
  per: number;
  /** How many may start together after a quiet time. 1 by default. */
  burst?: number | undefined;
}

export interface GroupSettings {
  /**
   * The most messages of the group that run at once, counting parked ones. 1 by default. Above 1, messages still
   * start in order, but a retry lets later ones pass.
   */
  concurrency?: number | undefined;
  rate?: Rate | undefined;
  /**
   * The most messages that may be waiting or delayed in the group. It does not refuse retries, replays or inbox
   * entries.
   */
  maxLen?: number | undefined;
}

/**
 * Stored in Redis. Within a second they apply on every instance, to every message of the channel, including those
 * that are already waiting.
 */
export interface ChannelSettings {
  /**
   * The most messages that run at once across all instances. Parked messages do not count, and those of a crashed
   * instance count until they are recovered.
   */
  concurrency?: number | undefined;
  /** Limits how often messages start across all instances, including retries. */
  rate?: Rate | undefined;
  /**
   * The name of a rate that it shares with other channels. Configure that first with `queue.limit`, or this
   * rejects with `NOT_FOUND`.
   */
  limit?: string | undefined;
  /**
   * Applies to each group. With `onDead: 'hold'`, a group stops when one of its messages becomes a dead letter,
   * until that is replayed, purged or evicted by `deadLetterMaxLen`. Going back to `'continue'`, the default, does
   * not release groups that are already held.
   */
  groups?:
    | (GroupSettings & {
        onDead?: 'continue' | 'hold' | undefined;
      })
    | undefined;
  /** Overrides the adapter's option of this name, as do `overflow`, `deadLetterMaxLen`, `deadline` and `backoff`. */
  maxLen?: number | undefined;
  overflow?: 'dead-letter' | 'reject' | 'drop' | undefined;
  deadLetterMaxLen?: number | undefined;
  deadline?: number | undefined;
  backoff?: Backoff | undefined;
}

/** Only the keys that are given change, and null removes one. */
export type SettingsChange<Settings> = {
  [Key in keyof Settings]?:
    (Key extends 'groups' ? SettingsChange<NonNullable<Settings[Key]>> : Settings[Key]) | null | undefined;
};

export interface GroupOption {
  group: string;
}

export interface Attempt {
  startedAt: number;
  endedAt: number;
  /** The `instanceId` that ran it. */
  instance: string;
  /** The beginning of its error; left out for a success. */
  error?: string;
}

/** What a status has in any state. */
export interface CommonStatus extends GroupAndPriority {
  /** The handler's `context.key`. This and the times are missing only from an outcome that an earlier release kept. */
  key: string;
  /** This and all other times are milliseconds since 1970, by Redis's clock. */
  publishedAt: number;
  /** Set once the message is done, cancelled or dead. */
  endedAt?: number;
  /** The last ten finished attempts, oldest first; left out when there are none. */
  attempts?: Attempt[];
  /** How many retries it has used. */
  retried: number;
  /**
   * How many times in a row `RetryLater` or a schema has postponed it; left out when there are none. There is no
   * limit, but from the fourth time it waits at least 25 ms, which doubles up to 1 s. The 10th, 100th and 1,000th
   * time are logged as warnings.
   */
  putOff?: number;
  /** The latest value given to `context.progress`. */
  progress?: unknown;
  /** Why it is dead, or why its result could not be kept. */
  error?: string;
  /** When a delayed message falls due, or a parked one wakes at the latest. */
  dueAt?: number;
  /** Set if the message has steps and has been cancelled, but has not ended yet. */
  cancelling?: true;
  /** Its steps, in the order in which they were first called; left out when there are none. */
  steps?: StepStatus[];
  /** For the child of a `call` or `map`. */
  parent?: {
    channel: string;
    messageId: string;
    step: string;
  };
}

/** The status of a message that has succeeded. It is available only for the message's `keep` time. */
export interface DoneStatus<Result = unknown> extends CommonStatus {
  state: 'done';
  /** What the handler returned. If that could not be stored, it is missing, and `error` says why. */
  result: Received<Result>;
}

export interface NotDoneStatus extends CommonStatus {
  /** `active` means running or read ahead. `cancelled` is available only for the message's `keep` time. */
  state: 'waiting' | 'delayed' | 'active' | 'parked' | 'dead' | 'cancelled';
  result?: undefined;
}

export type MessageStatus<Result = unknown> = DoneStatus<Result> | NotDoneStatus;

export type MessageDetails<Message = unknown, Result = unknown> = MessageStatus<Result> &
  StoredMessage<Message>;

/** What `message` gives beside the status. */
export interface StoredMessage<Message = unknown> extends Partial<
  Pick<PendingMessage, 'consumer' | 'deliveries' | 'heldMs' | 'stage' | 'hung'>
> {
  messageId: string;
  /** Its id in the list for its state. A `done` or `cancelled` message has neither this nor `content`. */
  id?: string;
  content?: Received<Message> | string | null;
  /** What its handler gets as `queueOptions`. */
  options?: QueueOptions | string;
  reason?: DeadLetter['reason'];
}

export interface ResultOptions {
  /** The wait rejects with `TIMEOUT` after this many milliseconds. There is no limit by default. */
  timeout?: number | undefined;
  /** Aborting this ends the wait, but does not cancel the message. */
  signal?: AbortSignal | undefined;
  onProgress?:
    | {
        listener(progress: unknown): unknown;
      }['listener']
    | undefined;
}

export interface WaitingMessage<Message = unknown> extends GroupAndPriority {
  messageId: string;
  /** Its id in this list. */
  id: string;
  content: Received<Message> | string | null;
  retried: number;
  /** Milliseconds since 1970, by Redis's clock. */
  waitingSince: number;
  truncated?: true;
}

export interface ParkedMessage<Message = unknown> extends GroupAndPriority {
  messageId: string;
  /** Its id in this list. */
  id: string;
  content: Received<Message> | string | null;
  retried: number;
  /** Milliseconds since 1970, by Redis's clock. */
  parkedAt: number;
  /** When it wakes at the latest; left out if it waits only for notifications or children. */
  dueAt?: number;
  /** The first ten of the steps that it waits for. */
  waits: Pick<StepStatus, 'name' | 'kind' | 'event' | 'dueAt'>[];
  truncated?: true;
}

export interface GroupStats {
  group: string;
  waiting: number;
  /** Left out when there is none. */
  delayed?: number;
  active: number;
  /** Left out when there is none. */
  parked?: number;
  /**
   * A `ready` group waits for its turn, and a `parked` one for a parked message. A `resting` one waits for a
   * backoff, a delay, a `RetryLater` or its rate, as `rest` says. A `held` one waits until its dead letter is
   * replayed or purged.
   */
  state: 'ready' | 'running' | 'parked' | 'resting' | 'paused' | 'held';
  /** Set while the group is paused, even if its `state` is `held`. */
  paused?: true;
  rest?: Rest;
  /** The group's own settings; left out when it has none. */
  settings?: GroupSettings;
  /** How long its first waiting message has been in the group; 0 when there is none. */
  oldestWaitingMs: number;
}

export interface GroupPage extends SearchPage {
  /**
   * `backlog`, the default, has to look at every group, so above 2,000 groups its order is reused for 5 s. `name`,
   * which puts shorter names first, reads only the page.
   */
  order?: 'backlog' | 'name' | undefined;
}

/**
 * Messages by their `messageId`, or by their `id` in a list. An id that is not found is skipped. Your own id can
 * belong to two dead letters, and is then refused with `INVALID_ARGUMENT`: give the listed `id` instead.
 * `{ all: true }` takes the messages that are there at the time of the call.
 */
type Selection$1 =
  | readonly string[]
  | {
      all: true;
      search?: never;
      error?: never;
      group?: never;
      idPrefix?: never;
    };

/** Selects the messages that a list shows for the same filter. Give at least one field. */
export type SearchFilter = DeadLetterFilter & {
  error?: undefined;
};

/**
 * A named queue. `Message` is what is published, `Result` what its handler returns, and `Parsed` what its handler
 * gets: the message after JSON, or what a schema makes of that.
 */
export interface Channel<Message = unknown, Result = unknown, Parsed = Received<Uninferred<Message>>> {
  /** Up to 1,024 bytes. It must not be the name of another channel's key, such as `{mail}:paused`. */
  readonly name: string;
  /**
   * Resolves once Redis has the message. A channel's publishes are stored in call order.
   *
   * The message is stored as JSON. A value that JSON would silently empty or change is refused with
   * `INVALID_MESSAGE` and its path: a `Set`, `Map`, `Promise`, `Error`, `RegExp` or typed array, an instance with
   * no public field, a function or symbol, `NaN`, `Infinity`, an invalid `Date`, and `undefined` in an array. The
   * same applies to `data`, progress and results.
   */
  publish(message: Message, options?: ChannelPublishOptions): Promise<Enqueued>;
  /**
   * Sets the channel's handler, and throws if it already has one. You may call it before `connect`, and the
   * subscription resumes if you connect again after `close`.
   */
  subscribe(event: ChannelEvent<Parsed, Result>): void;
  /** As `subscribe`, for a handler that takes many messages in one call. */
  subscribeBatch(event: BatchEvent<Parsed, Result>): void;
  /**
   * Releases the messages that have not started, and resolves when the running handlers have finished. The
   * channel's own handler must therefore not await it.
   */
  unsubscribe(): Promise<void>;
  /** Gives a message's state, or null if it is unknown, or has ended and is not kept. */
  status(id: string): Promise<MessageStatus<Result> | null>;
  /** Gives a message's status, along with its payload, its options and the consumer that has it. */
  message(id: string): Promise<MessageDetails<Message, Result> | null>;
  /**
   * Waits until the message has ended, and gives what its handler returned. The message must have been published
   * with `keep`, or this rejects with `NOT_FOUND`. For a dead letter it rejects with `MESSAGE_FAILED`, and the
   * message of its `cause` is the handler's error.
   *
   * It is notified of the end, and also polls once a second. Only the poll notices a message that was cleared,
   * removed or pushed out of a full channel. If the id is published again or replayed before this has seen the
   * outcome, it waits for the new message.
   */
  result(id: string, options?: ResultOptions): Promise<Received<Result>>;
  /**
   * Cancels a message from any process. `removed` means that it will never start, and `finished` that it had
   * already ended.
   *
   * `signalled` means that it is running or has steps. A running handler's signal aborts with `CANCELLED` within a
   * second, and the message is not retried. If the handler succeeds anyway, the message is done. A batch's signal
   * is not aborted.
   *
   * You also get `signalled` if the message's worker does not answer within 1.5 s. The message then ends when that
   * worker is back, or when it is recovered or requeued. A worker that was frozen may start it first.
   *
   * With steps, no signal aborts. Instead the current or next `sleep`, `waitFor`, `call` or `map` throws
   * `CANCELLED`, once, so the clean-up may wait too. A message that has only `run` steps left finishes them. It
   * ends as cancelled if the handler rethrows that error, as done if it returns, and as dead if the clean-up fails
   * for good.
   */
  cancel(id: string): Promise<'removed' | 'signalled' | 'finished' | 'unknown'>;
  /**
   * Gives a value to the message's `step.waitFor`, now or later. Notifications queue in order, and each wait takes
   * one. A notification whose `key` the message has already had is dropped. It rejects with `NOT_FOUND` if the
   * message is unknown or has ended, and with `QUEUE_FULL` if too many are unread.
   */
  notify(
    id: string,
    event: string,
    value?: unknown,
    options?: {
      key?: string | undefined;
    },
  ): Promise<void>;
  /**
   * Resolves when nothing is waiting or running on any instance, even if handlers have failed. It does not wait
   * for parked or delayed messages that are not due, except for a group's retry.
   *
   * It keeps waiting while there are messages in a channel that is paused or has no subscriber. With a `timeout`,
   * it then rejects with a `TIMEOUT` that names the cause.
   */
  settled(options?: { timeout?: number | undefined }): Promise<void>;
  /** Changes the stored settings, and gives them as they are now. */
  configure(settings: SettingsChange<ChannelSettings>): Promise<ChannelSettings>;
  configure(settings: SettingsChange<GroupSettings>, scope: GroupOption): Promise<GroupSettings>;
  /** The stored settings. */
  settings(): Promise<ChannelSettings>;
  settings(scope: GroupOption): Promise<GroupSettings>;
  /**
   * Stores or replaces a schedule, which the subscribers run. Call it at every start: the next run stays as it is
   * unless `cron`, `every`, `timeZone` or `startAt` has changed. Its messages have the `messageId`
   * `schedule:<id>:<scheduledAt>`.
   *
   * A channel can have any number of schedules. Keep `maxLen` above the backlog plus the number that fall due
   * together, since a run is skipped when the channel or group is full.
   */
  schedule(id: string, definition: ScheduleDefinition<Message>): Promise<void>;
  /** All schedules, by id. */
  schedules(): Promise<StoredSchedule[]>;
  /** Removes a schedule, and tells whether it was there. Messages that it has published stay. */
  unschedule(id: string): Promise<boolean>;
  /** Publishes the schedule's message now, even if the previous run has not ended. Its next time stays. */
  runSchedule(id: string): Promise<Enqueued>;
  /** Gives the channel's message counts and its consumers. */
  stats(): Promise<ChannelStats>;
  /** Gives the channel's work per minute for the last 24 hours, oldest first. Idle minutes are left out. */
  history(): Promise<HistoryMinute[]>;
  /** A page of the messages that no consumer has read. */
  waiting(page?: ContentPage): Promise<WaitingMessage<Message>[]>;
  /**
   * Deletes every message that is waiting, delayed or only read ahead, and gives their number. Parked messages
   * stay. Unlike `cancel`, it leaves nothing for `status` to find.
   */
  clear(): Promise<number>;
  /** A page of the active messages, each with the consumer that has it. */
  pending(page?: ContentPage): Promise<PendingMessage<Message>[]>;
  /**
   * Takes active messages from their consumers, and gives their number. The signal of a handler that is running one
   * aborts. A message goes to the back of the queue, but a grouped one keeps its place. If other consumers are
   * live, they get 30 s to take it before the same one may run it again.
   */
  requeue(ids: Selection$1 | SearchFilter): Promise<number>;
  /** A page of dead letters. */
  deadLetters(page?: DeadLetterPage): Promise<DeadLetter<Message>[]>;
  /**
   * Counts the dead letters by error, most frequent first, and reads them all to do so. After the first 1,000, the
   * rest are counted as `(other errors)`. With more than 10,000 different errors, some letters of a listed error
   * may be counted there too.
   */
  deadErrors(): Promise<DeadError[]>;
  /**
   * Sends dead letters to the back of the queue with fresh retries, even if the channel is full. One that holds
   * its group goes to the front of that group. A malformed inbox entry goes back to the inbox, and is checked
   * again.
   */
  replay(ids: Selection$1 | DeadLetterFilter, options?: ReplayOptions): Promise<ReplayResult>;
  /** Deletes dead letters, and gives their number. */
  purge(ids: Selection$1 | DeadLetterFilter): Promise<number>;
  /** A page of delayed messages, in due order. */
  delayed(page?: ContentPage): Promise<DelayedMessage<Message>[]>;
  /** Ends the delay of these messages now, and gives their number. */
  runDelayed(ids: Selection$1 | SearchFilter): Promise<number>;
  /** Deletes delayed messages, and gives their number. */
  removeDelayed(ids: Selection$1 | SearchFilter): Promise<number>;
  /**
   * A page of parked messages, in the order in which they wake. They count towards neither `maxLen` nor the
   * alerts.
   */
  parked(page?: ContentPage): Promise<ParkedMessage<Message>[]>;
  /**
   * Ends the sleeps and backoffs of parked messages, and gives the number of those that had any. A message that
   * waits only for notifications or children stays parked.
   */
  wake(ids: Selection$1 | SearchFilter): Promise<number>;
  /** A page of the groups, longest backlog first. `after` is the last `group` of the page before. */
  groups(page?: GroupPage): Promise<GroupStats[]>;
  /**
   * Pauses the channel, or one group, on all instances within a second. Publishing still works.
   *
   * Messages that were read ahead go back to the front of the queue. They go to the back instead if another
   * consumer has read a later message, if they were recovered after a crash, or if the ACL lacks `XGROUP SETID`.
   */
  pause(scope?: GroupOption): Promise<void>;
  /**
   * Ends a pause or a `RetryLater`'s wait. For a group that is not paused, it also ends the backoff of its first
   * message. It does not end the wait for a rate or a delay. A group's pause and the channel's are separate.
   */
  resume(scope?: GroupOption): Promise<void>;
  /** The latest changes that people have made from a dashboard or the command, newest first. */
  changes(): Promise<LoggedChange[]>;
}

/** Somebody who may use the dashboard. */
export interface DashboardUser {
  /** The name that changes are logged under. The client's address by default. */
  user?: string | number | null | undefined;
  /** If true, the page offers no changes and the server refuses them. False by default. */
  readOnly?: boolean | undefined;
}

/** A falsy answer refuses the request. `true` is the same as `{}`. */
export type DashboardAccess = DashboardUser | boolean | '' | 0 | null | undefined;

export interface DashboardOptions<Request = any> {
  /**
   * Called for every request, with the object that the handler was given. If it throws, the request is refused, and
   * the error is logged but not sent to the client. An invalid answer, such as one with a misspelt `readOnly`,
   * gives a 500.
   */
  authorize: (request: Request) => DashboardAccess | PromiseLike<DashboardAccess>;
}

/** Takes the request and response of `node:http` or Express, or the request and reply of Fastify. It never rejects. */
export type DashboardHandler<Request = any> = (request: Request, response: object) => Promise<void>;

export interface LimitSettings {
  /** Limits how often messages start across all its channels and all instances, including retries. */
  rate?: Rate | undefined;
}

export interface LimitStats {
  /** How many messages may start now. */
  allowed: number;
  /** When the next message may start, in milliseconds since 1970 by Redis's clock. */
  nextAt: number;
  /** Set while the limit waits for a `RetryLater` with `scope: 'limit'`. */
  rest?: Rest;
  /** The channels that have a message and a free slot, and are waiting for this limit. */
  waitingChannels: string[];
}

/**
 * A rate for all the channels that have its name as their setting `limit`, on a Cluster too. Busy channels take
 * turns, and their own limits still apply. Every retry, every message of a batch and every run after a parked wait
 * counts as a start.
 *
 * Each start takes three round trips to Redis, so add a `burst` for high rates over a slow link. A distant or
 * often blocked worker gets fewer starts, and the channels together then reach less than the rate.
 *
 * Nothing starts while the limit's Cluster shard is down. If Redis loses the limit, subscribers restore it. If
 * none of them knows it, they log an error, and nothing starts until you configure it again.
 */
export interface Limit {
  readonly name: string;
  /** Changes the stored settings, and gives them. `{ rate: null }` removes a limit that no channel names. */
  configure(settings: SettingsChange<LimitSettings>): Promise<LimitSettings>;
  /** The stored settings. */
  settings(): Promise<LimitSettings>;
  /** Gives the limit's current state. This and `resume` reject with `NOT_FOUND` if the limit is not configured. */
  stats(): Promise<LimitStats>;
  /** Ends a `RetryLater`'s wait, for the limit and for the channels whose handlers asked for it. */
  resume(): Promise<void>;
}

/**
 * Runs one statement, and resolves to what the driver gives, or to an array of rows:
 * `(sql, values) => pool.query(sql, values)`.
 *
 * Statements use `$1` on PostgreSQL and `?` on MySQL. With Sequelize, pass the values as `bind` on PostgreSQL and
 * as `replacements` on MySQL. With Knex on PostgreSQL, write `knex.raw(sql.replace(/\$\d+/g, '?'), values)`.
 */
export type Query = (sql: string, values: string[]) => PromiseLike<unknown>;

export interface OutboxOptions {
  /** It is tested on PostgreSQL 15, MySQL 9.6 and MariaDB 10.11. */
  dialect: 'postgres' | 'mysql' | 'mariadb';
  /**
   * For the relay, which moves rows to Redis. It must use a pool on the primary, or a connection on which the
   * program has no transactions. Inside your transaction, the relay notices and waits.
   */
  query: Query;
  /**
   * A name, or `schema.name`. `queue_outbox` by default. Rows do not name a Redis server, so each server needs a
   * table of its own. Adapters with different prefixes or database numbers can share one. If you change either
   * while rows are left, the relay warns after a minute, with the `UPDATE` that hands them over.
   */
  table?: string | undefined;
}

/** A message that is stored in Redis if its transaction commits. */
export interface Staged {
  /**
   * Its `messageId`, which `status`, `result` and `cancel` know once the row has reached Redis. There is none with
   * `dedupe` or `debounce`, since it may become part of another message.
   */
  id: string | undefined;
}

export interface Outbox {
  /**
   * The statement that makes the table, for your migrations. The program then needs only `SELECT`, `INSERT`,
   * `UPDATE` and `DELETE`. A row's `body` is the message as JSON, in Base64. Leave the row whose `state` is
   * `lease` alone.
   */
  readonly sql: string;
  /**
   * Makes the table if it is missing, and starts relaying. Every instance may call it, after `connect`. One of
   * them polls the table ten times a second, and if it dies, another takes over in about 6 s. A row is deleted
   * once Redis has its message, so set `waitReplicas` if a failover must not lose it.
   *
   * It rejects with `DATABASE_ERROR` if it cannot make or read the table, or if MySQL has `autocommit` off or
   * reads `READ UNCOMMITTED`. Later errors are logged and retried. While it is started, `queue.settled` and a
   * test's `advance` also wait for committed rows.
   */
  start(): Promise<void>;
  /** Stops relaying, and lets another instance take over. The adapter's `close` calls it. */
  stop(): Promise<void>;
  /**
   * Checks the message, and inserts a row through `query`, which belongs to your transaction. It needs neither
   * `start` nor Redis. Two messages of a channel keep their order if they were published one after the other in a
   * transaction, or if the first had committed before the second was published.
   *
   * `delay` and `dedupe.ttl` count from this call, and a `debounce` from when the row is relayed. Redis keeps a
   * relayed row's key for ten minutes past its `ttl`, so a repeat can run if an outage delays it for longer.
   *
   * On MySQL under `REPEATABLE READ`, rolling back to a savepoint before a publish blocks other publishers until
   * that transaction ends. `READ COMMITTED` avoids that.
   */
  publish<Message = unknown>(
    query: Query,
    channel: ChildChannel<Message, unknown>,
    message: Uninferred<Message>,
    options?: ChannelPublishOptions,
  ): Promise<Staged>;
}

export type TransactionOptions = ChannelPublishOptions & {
  /**
   * A Sequelize transaction of the app's main database. Without one, the message is published at once. The first
   * use makes the table `queue_outbox`, with the app's schema and table prefix. Other instances look for that
   * table every 30 s, and relay once it exists.
   */
  transaction: object | null | undefined;
};

/** A channel of the plugin, whose `publish` also takes a transaction. */
export type HostChannel<Message = unknown, Result = unknown, Parsed = Message> = Channel<
  Message,
  Result,
  Parsed
> & {
  publish(message: Message, options: TransactionOptions): Promise<Staged>;
};

/** A job queue on Redis Streams. Every message is delivered at least once, to one instance at a time. */
export declare class RedisQueueAdapter {
  #private;
  /** Throws a `QueueError` that names a wrong option or variable. Nothing is connected yet. */
  constructor(options?: AdapterOptions);
  /** The typed, strict interface to one channel. It does no I/O, and works before `connect`. */
  channel<Message = unknown, Result = unknown>(
    name: string,
    options?: PublishDefaults & {
      schema?: undefined;
    },
  ): Channel<Message, Result>;
  /** With a schema, the handler gets the schema's output. */
  channel<Message = unknown, Result = unknown, Parsed = Message>(
    name: string,
    options?: ChannelOptions<Message, Parsed>,
  ): Channel<Message, Result, Parsed>;
  /** A rate that several channels share. It does no I/O, and works before `connect`. */
  limit(name: string): Limit;
  /** For publishing inside a transaction of PostgreSQL or MySQL. It does no I/O, and works before `connect`. */
  outbox(options: OutboxOptions): Outbox;
  /** Wraps every attempt of this adapter. The first to be added is the outermost. */
  use(middleware: Middleware): this;
  /** Connects and starts the subscriptions. It can be called twice, and again after `drain` or `close`. */
  connect(): Promise<void>;
  /** True after `connect` and until `close` has finished, even while Redis is down. */
  isConnected(): boolean;
  /**
   * Sets a channel's handler. A second call for that channel is ignored, with a warning. You may call it before
   * `connect`, and the subscription resumes if you connect again after `close`.
   */
  subscribe<Message = unknown>(channel: string, event: QueueEvent<Received<Message>>): void;
  /** Releases the messages that have not started; running handlers finish. An unknown channel is no error. */
  unsubscribe(channel: string): void;
  /** Resolves once Redis has the message. A channel's publishes are stored in call order. */
  publish<Message = unknown>(channel: string, message: Message, options?: PublishOptions): Promise<void>;
  /** The same as `publish`, but it also gives the message's id. */
  enqueue<Message = unknown>(channel: string, message: Message, options?: PublishOptions): Promise<Enqueued>;
  /**
   * Like {@link Channel.settled}, but waits until all channels that this adapter has named or used are settled at
   * the same time.
   */
  settled(options?: { timeout?: number | undefined }): Promise<void>;
  /** Stops reading, releases what has not started, and waits for handlers. Publishing still works. */
  drain(options?: CloseOptions): Promise<void>;
  /** Drains, sends the remaining publishes and outcomes to Redis, and disconnects so that the process can exit. */
  close(options?: CloseOptions): Promise<void>;
  /**
   * Gives the names of the channels in Redis, sorted, except for those on a Cluster shard that is down. Without a
   * prefix it also scans for the original adapter's channels, which takes longer in a database with many keys.
   */
  channels(): Promise<string[]>;
  /** Summarises the given channels, or all of them. Those that need attention come first, and the rest by name. */
  overview(channels?: string[]): Promise<SummaryRow[]>;
  /** Gives a channel's work per minute for the last 24 hours, oldest first. Idle minutes are left out. */
  history(channel: string): Promise<HistoryMinute[]>;
  /** Gives a channel's message counts and its consumers. */
  stats(channel: string): Promise<ChannelStats>;
  /** Checks Redis and the adapter. It never rejects, and answers within two seconds. */
  health(): Promise<Health>;
  /**
   * Gives the metrics in Prometheus's text format. The gauges cover `channels`, or by default those that this
   * adapter has used.
   *
   * An attempt's `outcome` is `done`, `retried`, `released`, `parked` or `dead`. One that `RetryLater` or a schema
   * postponed counts as `released`. A channel with more than 100 schedules reports only its earliest next run,
   * under `schedule=""`.
   */
  metrics(channels?: string[]): Promise<string>;
  /** The dashboard, as a request handler for any path of your own server. */
  dashboard<Request = any>(options: DashboardOptions<Request>): DashboardHandler<Request>;
  /** A page of the active messages, each with the consumer that has it. */
  pending<Message = unknown>(channel: string, page?: ContentPage): Promise<PendingMessage<Message>[]>;
  /** Puts active messages back in the queue, and gives their number. See {@link Channel.requeue}. */
  requeue(channel: string, ids: Selection$1 | SearchFilter): Promise<number>;
  /** A page of dead letters. */
  deadLetters<Message = unknown>(channel: string, page?: DeadLetterPage): Promise<DeadLetter<Message>[]>;
  /** Counts the dead letters by error, most frequent first. See {@link Channel.deadErrors}. */
  deadErrors(channel: string): Promise<DeadError[]>;
  /** Sends dead letters back to the queue with fresh retries. See {@link Channel.replay}. */
  replay(
    channel: string,
    ids: Selection$1 | DeadLetterFilter,
    options?: ReplayOptions,
  ): Promise<ReplayResult>;
  /** Deletes dead letters, and gives their number. */
  purge(channel: string, ids: Selection$1 | DeadLetterFilter): Promise<number>;
  /** A page of delayed messages, in due order. */
  delayed<Message = unknown>(channel: string, page?: ContentPage): Promise<DelayedMessage<Message>[]>;
  /** Ends the delay of these messages now, and gives their number. */
  runDelayed(channel: string, ids: Selection$1 | SearchFilter): Promise<number>;
  /** Deletes delayed messages, and gives their number. */
  removeDelayed(channel: string, ids: Selection$1 | SearchFilter): Promise<number>;
  /** Pauses a channel on all instances within a second. Publishing still works. See {@link Channel.pause}. */
  pause(channel: string): Promise<void>;
  /** Ends a pause. */
  resume(channel: string): Promise<void>;
  /** Calls the listener when a subscribed channel goes above one of the `alerts` thresholds, and when it recovers. */
  on(event: 'alert', listener: (alert: Alert) => unknown): this;
  /** Calls the listener for each failed attempt of this adapter. */
  on(event: 'failed', listener: (failure: Failure) => unknown): this;
  /** Removes a listener. */
  off(event: 'alert', listener: (alert: Alert) => unknown): this;
  off(event: 'failed', listener: (failure: Failure) => unknown): this;
}

export type QueueErrorCode =
  | 'INVALID_OPTION'
  | 'INVALID_URL'
  | 'INVALID_ARGUMENT'
  | 'INVALID_MESSAGE'
  | 'MESSAGE_TOO_LARGE'
  | 'NOT_CONNECTED'
  | 'CONNECTION_FAILED'
  | 'AUTH_FAILED'
  | 'PERMISSION_DENIED'
  | 'TLS_FAILED'
  | 'WRONG_TYPE'
  | 'QUEUE_FULL'
  | 'PUBLISH_TIMEOUT'
  | 'PUBLISH_BUFFER_FULL'
  | 'UNAVAILABLE'
  | 'REDIS_ERROR'
  | 'DATABASE_ERROR'
  | 'CLOSED'
  | 'AWAITED_IN_HANDLER'
  | 'LEASE_LOST'
  | 'MESSAGE_FAILED'
  | 'CHILD_FAILED'
  | 'CANCELLED'
  | 'NOT_FOUND'
  | 'INVALID_RESULT'
  | 'TIMEOUT'
  | 'LOAD_FAILED'
  | 'PROCESS_ENDED'
  | 'OUT_OF_MEMORY'
  | 'BINARY_NOT_FOUND'
  | 'UNSUPPORTED_RUNTIME'
  | 'INTERNAL';

/** Every error of this package. `code` is stable; `message` is for people. */
export declare class QueueError extends Error {
  readonly code: QueueErrorCode;
  constructor(
    code: QueueErrorCode,
    message: string,
    options?: {
      cause?: unknown;
    },
  );
  get name(): string;
}

/** Throw it from a handler to skip the message's remaining retries: it becomes a dead letter at once. */
export declare class PermanentError extends Error {
  get name(): string;
}

/** A step's failure. It has the `name`, `message` and `code` of what was thrown, since only those can be stored. */
export declare class StepError extends Error {
  /** The step's name. */
  readonly step: string;
  /** The thrown error's `code`, or one of the queue's own, such as `TIMEOUT`, `CANCELLED` or `CHILD_FAILED`. */
  readonly code: string | number | undefined;
  constructor(step: string, { name, message, code }: Pick<StepError, 'name' | 'message' | 'code'>);
}

/** Throw it from a handler to run the message again after `ms`, without using up a retry. */
export declare class RetryLater extends Error {
  readonly ms: number;
  /** With `group`, `channel` or `limit`, every other message in that scope waits too, on all instances. */
  readonly scope: 'message' | 'group' | 'channel' | 'limit';
  constructor(
    ms: number,
    options?: {
      scope?: RetryLater['scope'] | undefined;
    },
  );
  get name(): string;
}

/**
 * An isolated handler needs a `concurrency` other than 0, which would start a child for every waiting message. A
 * child that ends fails its attempt with `PROCESS_ENDED`.
 *
 * Children have the parent's environment, working folder, output and Node.js flags, except for flags such as
 * `--inspect`, `--watch` and `--test`. They have no input and no `process.send`. They ignore `SIGINT` and
 * `SIGTERM` so that the parent can drain, and they end when the parent does, even after `kill -9`.
 */
export interface IsolatedOptions {
  /**
   * A child is killed, with `OUT_OF_MEMORY`, when its resident memory has grown by this many MiB since before it
   * loaded the module. At least 16. There is no limit by default.
   *
   * The heap, buffers, native allocations and uncollected garbage all count, so leave about 64 MiB of room. A
   * child that has used up half of what was left after loading is replaced between two attempts, so a slow leak
   * fails no message. If V8 finds its own heap full first, the error is a `PROCESS_ENDED` that names `SIGABRT`.
   */
  maxMemoryMb?: number | undefined;
  /**
   * How long a child has from the abort of its `signal` until it is killed. 1,000 by default. It is killed sooner
   * if the handler returns, so await any clean-up first. Processes that it has started are killed too, unless they
   * are `detached`. Output that it has not written yet is lost.
   */
  grace?: number | undefined;
  /** How long an idle child is kept. 30,000 by default. */
  idleTimeout?: number | undefined;
  /**
   * How long a child may take to load the module. 60,000 by default. Loading does not count towards the attempt's
   * `timeout` or `deadline`.
   */
  loadTimeout?: number | undefined;
}

/** What a handler gets in a child process. */
export type IsolatedContext = Omit<MessageContext, 'step'>;

/**
 * The default export of an isolated module, which may be an ES module, CommonJS, or TypeScript if the parent has a
 * loader. The module must not import the file that subscribes it. If the file is missing, `subscribe` throws
 * `LOAD_FAILED`.
 *
 * The message is copied as by `structuredClone`, and the result comes back as JSON. An error keeps its name,
 * message, stack, cause and fields, so `PermanentError` and `RetryLater` work. What middleware adds to the context
 * stays in the parent.
 *
 * Do not leave timers or promises running when the handler returns. If one ends the child during a later attempt,
 * or keeps it from starting, that attempt runs again in a new child without using up a retry. But one that spins,
 * leaks or crashes in native code after the next attempt has started fails that attempt.
 */
export type IsolatedHandler<Message = unknown, Result = unknown> = (
  message: Message,
  context: IsolatedContext,
) => Result | PromiseLike<Result>;

/**
 * Gives a handler that runs the default export of `module` in child processes, one attempt in each at a time.
 * `module` is a file's URL or absolute path.
 */
export declare function isolated<Message = unknown, Result = unknown>(
  module: URL | string,
  options?: IsolatedOptions,
): (message: Message, context: MessageContext) => Promise<Result>;

declare class HostPlugin {
  constructor(app: object, options?: object);
}

/** The Digiforce plugin: with `QUEUE_ADAPTER=redis`, it puts `app.eventQueue` on Redis. */
declare class RedisQueuePlugin extends HostPlugin {
  #private;
  /** The adapter behind `app.eventQueue`, when there is one. Each restart of the app makes a new one. */
  get queue(): RedisQueueAdapter | undefined;
  /** A typed channel, under the name that `app.eventQueue` gives it. A restart of the app needs a new one. */
  channel<Message = unknown, Result = unknown>(
    name: string,
    options?: PublishDefaults & {
      schema?: undefined;
    },
  ): HostChannel<Message, Result>;
  /** With a schema, the handler gets the schema's output. */
  channel<Message = unknown, Result = unknown, Parsed = Message>(
    name: string,
    options?: ChannelOptions<Message, Parsed>,
  ): HostChannel<Message, Result, Parsed>;
}

export { RedisQueuePlugin as default, Selection$1 as Selection };

export {};
