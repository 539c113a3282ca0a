// The JavaScript end of the consume loop: Rust decides what starts, and this calls the user's code.
import type {
  AbortReason,
  AttemptId,
  DeadReason,
  Event,
  Subscription as NativeSubscription,
} from '../native/addon';
import { inCleanContext } from '../guest/async-context';
import { callNative } from '../native/calls';
import { loadNative } from '../native/load';
import type { Schema } from '../types/channel';
import { Context, countOr } from './context';
import { CrashedError, PermanentError, QueueError, asRetryLater } from '../errors';
import { toJson } from '../values/json';
import { aboutChannel, guarded } from '../report/logger';
import { runThrough } from './middleware';
import { idleMistake, resultMistake } from './mistakes';
import { SchemaError, parse } from '../values/schema';
import type { Hooks } from '../hooks';
import { LazySignal, timeoutError } from './signal';
import { describeThrown, summarizeThrown } from '../values/thrown';
import { mayGoOn } from '../guest/event-loop';
import type { QueueEvent, QueueOptions } from '../types/adapter';

/** Returns whether another handler may start in this turn of the event loop. */
type Start = Parameters<NativeSubscription['fill']>[1];

const ABORT_REASONS: Record<AbortReason, (deadlineMs: number) => Error> = {
  leaseLost: () =>
    new QueueError('LEASE_LOST', 'the lease was lost, and the message may be running elsewhere'),
  deadline: (ms) => timeoutError('deadline', ms),
  cancelled: () => new QueueError('CANCELLED', 'the message was cancelled'),
  closed: () => new QueueError('CLOSED', 'the adapter stopped before the handler finished'),
};

/** What a typed channel adds to a subscription. */
export interface Typing {
  schema: Schema | undefined;
}

export interface SubscriptionParts extends Hooks {
  native: NativeSubscription;
  channel: string;
  event: QueueEvent;
  typing: Typing | undefined;
  /** Called once it is stopped and its last handler has returned. */
  ended(): void;
}

export class Subscription {
  /** By which `SelfWaitGuard` knows its handlers. */
  readonly frameName: string;
  readonly #parts: SubscriptionParts;
  readonly #native: NativeSubscription;
  readonly #defaultTimeout: number;
  readonly #running = new Map<AttemptId, LazySignal>();
  #isStopped = false;
  #hasIdleFailed = false;

  constructor(parts: SubscriptionParts) {
    this.#parts = parts;
    this.#native = parts.native;
    this.frameName = parts.selfWait.nameFrame(this.#run);
    this.#defaultTimeout = parts.typing ? 0 : loadNative().HOST_TIMEOUT_MS;
  }

  get channel(): string {
    return this.#parts.channel;
  }

  requestFill(): void {
    if (mayGoOn(this.#fill)) this.#fill();
  }

  readonly #fill = (): void => this.#native.fill(this.#idleIfGiven(), this.#start);

  abort({ attempts, reason, deadlineMs }: Extract<Event, { type: 'abort' }>): void {
    for (const attempt of attempts) {
      this.#running.get(attempt)?.abort(ABORT_REASONS[reason](deadlineMs));
      // Rust has ended these, and their handlers may never return.
      if (reason === 'deadline' || reason === 'closed') this.#forget(attempt);
    }
  }

  pastDeadline({
    messageId,
    retried,
    willRetry,
    deadlineMs,
  }: Extract<Event, { type: 'pastDeadline' }>): void {
    this.#tellFailed(messageId, ABORT_REASONS.deadline(deadlineMs), retried, willRetry);
  }

  /** `willRetry` is null for a failure that changes nothing. */
  #tellFailed(messageId: string, error: unknown, retried: number, willRetry: boolean | null): void {
    const { listeners, channel } = this.#parts;
    if (willRetry !== null) listeners.emit('failed', { channel, messageId, error, retried, willRetry });
  }

  stop(): void {
    this.#isStopped = true;
    this.#native.stop();
    if (this.#running.size === 0) this.#parts.ended();
  }

  #idleIfGiven(): (() => boolean) | undefined {
    return this.#parts.event.idle ? this.#idle : undefined;
  }

  readonly #idle = (): boolean => {
    try {
      const { event, log, channel, typing } = this.#parts;
      const answer: unknown = inCleanContext(() => event.idle?.());
      const mistake = idleMistake(answer);
      if (!typing) log.warnOnce(channel, mistake);
      if (typeof answer === 'object') void guarded(() => answer, this.#idleFailed);
      else this.#hasIdleFailed = false;
      if (mistake && typing)
        throw new TypeError('it returned a promise, so nothing starts: return a boolean');
      return Boolean(answer);
    } catch (thrown) {
      this.#idleFailed(thrown);
      return false;
    }
  };

  /** Once for a run of failures, since it is asked many times a second. */
  readonly #idleFailed = (thrown: unknown): void => {
    const { log, channel } = this.#parts;
    if (!this.#hasIdleFailed)
      log.write('error', 'idle', aboutChannel(channel, `idle() failed: ${summarizeThrown(thrown)}`));
    this.#hasIdleFailed = true;
  };

  readonly #start: Start = (
    attempt,
    id,
    content,
    options,
    deliveries,
    waitedMs,
    messageId,
    traceparent,
    isKept = false,
    group,
    priority,
    scheduledAt,
    key,
  ) => {
    let message: unknown;
    let queueOptions: QueueOptions | undefined;
    try {
      queueOptions = parseOptions(options);
      message = JSON.parse(content);
    } catch (thrown) {
      const error = `the ${queueOptions ? 'content' : 'options'} field is not valid: ${String(thrown)}`;
      const willRetry = this.#native.fail(attempt, error, 'malformed');
      this.#tellFailed(
        messageId ?? id,
        new QueueError('INVALID_MESSAGE', error),
        countOr(queueOptions?.retried, 0),
        willRetry,
      );
      return mayGoOn(this.#fill);
    }
    const signal = new LazySignal(countOr(queueOptions.timeout, this.#defaultTimeout));
    const progress = (value: unknown): void => this.#progress(attempt, value);
    const context = new Context(
      this.#parts.channel,
      id,
      messageId ?? id,
      key ?? messageId ?? id,
      deliveries,
      queueOptions,
      signal,
      progress,
    );
    if (priority !== undefined) Object.assign(context, { group: group ?? undefined, priority });
    if (typeof scheduledAt === 'number') Object.assign(context, { scheduledAt });
    this.#running.set(attempt, signal);
    void this.#run(attempt, message, context, signal, traceparent, waitedMs, isKept);
    return mayGoOn(this.#fill);
  };

  readonly #run = async (
    attempt: AttemptId,
    message: unknown,
    context: Context,
    signal: LazySignal,
    traceparent: string | null,
    waitedMs: number,
    isKept: boolean,
  ): Promise<void> => {
    const { event, typing, telemetry, middleware, channel } = this.#parts;
    const { messageId, retried } = context;
    let result: unknown;
    let hasFitSchema = false;
    try {
      if (typing?.schema) {
        const parsed = inCleanContext(() => parse(typing.schema!, message));
        message = (parsed instanceof Promise ? await parsed : parsed).value;
      }
      hasFitSchema = true;
      const handle = (): unknown => event.process(message, context);
      const process = middleware.length > 0 ? () => runThrough(middleware, context, handle) : handle;
      result = await inCleanContext(
        telemetry
          ? () => telemetry.process(channel, context, traceparent ?? undefined, waitedMs, process)
          : process,
      );
      const mistake = resultMistake(result);
      if (mistake) throw new TypeError(mistake);
    } catch (thrown) {
      // A handler that throws at once is still inside `fill`, which would refill its slot without asking `idle`.
      await Promise.resolve();
      const willRetry = this.#fail(attempt, thrown, hasFitSchema);
      this.#end(attempt, signal);
      this.#tellFailed(messageId, thrown, retried, willRetry);
      this.requestFill();
      return;
    }
    this.#end(attempt, signal);
    if (isKept) {
      this.#native.succeedWith(attempt, ...encodeResult(result));
      this.requestFill();
    } else if (mayGoOn(this.#fill)) {
      this.#native.succeedAndFill(attempt, this.#idleIfGiven(), this.#start);
    } else {
      this.#native.succeed(attempt);
    }
  };

  /** Returns what `#tellFailed` takes. */
  #fail(attempt: AttemptId, thrown: unknown, hasFitSchema: boolean): boolean | null {
    if (!hasFitSchema && thrown instanceof SchemaError)
      return this.#native.schemaMismatch(attempt, thrown.message);
    const later = asRetryLater(thrown);
    if (!later) return this.#native.fail(attempt, describeThrown(thrown), deadReasonOf(thrown));
    this.#native.later(attempt, later.ms, later.scope);
    return null;
  }

  #progress(attempt: AttemptId, value: unknown): void {
    const json = toJson(value, 'INVALID_ARGUMENT', 'the progress');
    callNative(() => this.#native.progress(attempt, json));
  }

  #end(attempt: AttemptId, signal: LazySignal): void {
    signal.end();
    this.#forget(attempt);
  }

  #forget(attempt: AttemptId): void {
    if (this.#running.delete(attempt) && this.#isStopped && this.#running.size === 0) this.#parts.ended();
  }
}

/** The result as JSON, or why it has none. */
function encodeResult(result: unknown): [json: string | undefined, problem: string | undefined] {
  if (result === undefined) return [undefined, undefined];
  try {
    return [toJson(result, 'INVALID_RESULT', 'the result'), undefined];
  } catch (error) {
    return [undefined, (error as QueueError).message];
  }
}

function parseOptions(text: string | null): QueueOptions {
  const options: unknown = (text && JSON.parse(text)) ?? '';
  if (options === '') return {};
  if (typeof options !== 'object' || Array.isArray(options)) throw new TypeError('it must be a JSON object');
  return options as QueueOptions;
}

/** By name too, since a program may have loaded two copies of this package. */
function deadReasonOf(thrown: unknown): DeadReason | undefined {
  try {
    if (thrown instanceof CrashedError) return 'crashed';
    return thrown instanceof PermanentError || (thrown as Error).name === 'PermanentError'
      ? 'failed'
      : undefined;
  } catch {
    return undefined;
  }
}
