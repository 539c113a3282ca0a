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
import type { Schema } from '../types/schema';
import { Context, countOr } from './context';
import { CrashedError, QueueError, asRetryLater, isPermanentError } from '../errors';
import { encodeResult, toJson } from '../values/json';
import { aboutChannel, guarded } from '../report/logger';
import { runThrough } from './middleware';
import { idleMistake, resultMistake } from './mistakes';
import { SchemaError, parse } from '../values/schema';
import type { Hooks } from '../hooks';
import { LazySignal, timeoutError } from './signal';
import { describeThrown, summarizeThrown } from '../values/thrown';
import { mayGoOn } from '../guest/event-loop';
import type { Attempt, Ended, StepHost, StepRun } from '../steps/run';
import { AttemptSteps } from '../steps/steps';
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

/** Not a literal: V8 moves those to its old space once many outlive a collection, and there they keep all that they reach. */
class RunningAttempt implements Attempt {
  context: Context | undefined;
  steps: StepRun | undefined;
  /** While middleware or a span is around the handler: ends what they await. */
  unwind: Ended | undefined;
  /** What they have got, if its steps have ended it. */
  unwound: Promise<unknown> | undefined;

  constructor(
    readonly id: AttemptId,
    readonly host: StepHost,
    readonly signal: LazySignal,
    readonly wantsResult: boolean,
    readonly messageId: string,
    readonly retried: number,
  ) {}
}

export class Subscription {
  /** By which `SelfWaitGuard` knows its handlers. */
  readonly frameName: string;
  readonly #parts: SubscriptionParts;
  readonly #native: NativeSubscription;
  readonly #defaultTimeout: number;
  readonly #running = new Map<AttemptId, LazySignal>();
  /** Each is emptied at its end. A busy map leaves old tables to the major collector, and with them all that they reach. */
  readonly #withSteps = new Map<AttemptId, { steps: StepRun | undefined }>();
  readonly #host: StepHost;
  readonly #awaitHandler: StepHost['awaitWork'];
  #isStopped = false;
  #hasIdleFailed = false;

  constructor(parts: SubscriptionParts) {
    this.#parts = parts;
    this.#native = parts.native;
    this.frameName = parts.selfWait.nameFrame(this.#run);
    this.#awaitHandler = awaiter(`${this.frameName}handler`);
    this.#host = {
      native: parts.native,
      telemetry: parts.telemetry,
      place: parts.place,
      awaitWork: awaiter(`${this.frameName}step`),
      opened: (attempt, steps) => {
        attempt.steps = steps;
        if (this.#running.has(attempt.id)) this.#withSteps.set(attempt.id, { steps });
      },
      conclude: (attempt, hasReturned, value) =>
        this.#conclude(attempt as RunningAttempt, hasReturned, value),
    };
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
      this.advance([attempt]);
      // Rust has ended these, and their handlers may never return.
      if (reason === 'deadline' || reason === 'closed') this.#forget(attempt);
    }
  }

  advance(attempts: AttemptId[]): void {
    for (const attempt of attempts) this.#withSteps.get(attempt)?.steps?.advanceSoon();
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
    wantsResult = false,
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
    const retried = countOr(queueOptions.retried, 0);
    const running = new RunningAttempt(attempt, this.#host, signal, wantsResult, messageId ?? id, retried);
    const context = (running.context = new Context(
      this.#parts.channel,
      id,
      messageId ?? id,
      key ?? messageId ?? id,
      deliveries,
      queueOptions,
      signal,
      progress,
      new AttemptSteps(running),
    ));
    if (priority !== undefined) Object.assign(context, { group: group ?? undefined, priority });
    if (typeof scheduledAt === 'number') Object.assign(context, { scheduledAt });
    this.#running.set(attempt, signal);
    void this.#run(running, message, context, traceparent, waitedMs);
    return mayGoOn(this.#fill);
  };

  readonly #run = async (
    attempt: RunningAttempt,
    message: unknown,
    context: Context,
    traceparent: string | null,
    waitedMs: number,
  ): Promise<void> => {
    const { event, typing, telemetry, middleware, channel } = this.#parts;
    let result: unknown;
    let hasFitSchema = false;
    try {
      if (typing?.schema) {
        const parsed = inCleanContext(() => parse(typing.schema!, message));
        message = (parsed instanceof Promise ? await parsed : parsed).value;
      }
      hasFitSchema = true;
      const call = (): unknown => event.process(message, context);
      const handle = middleware.length > 0 || telemetry ? () => this.#untilOver(attempt, call) : call;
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
      if (attempt.steps && !attempt.unwound) return attempt.steps.handlerEnded(false, thrown);
      return this.#failed(attempt, thrown, hasFitSchema);
    }
    if (attempt.steps && !attempt.unwound) return attempt.steps.handlerEnded(true, result);
    this.#succeeded(attempt, result);
  };

  /** Ends as the handler does, or when its steps leave it behind. Steps can run only once in an attempt. */
  #untilOver(attempt: RunningAttempt, call: () => unknown): Promise<unknown> {
    if (attempt.unwound) return attempt.unwound;
    const over = new Promise((resolve, reject) => {
      const settle: Ended = (hasReturned, value) => (hasReturned ? resolve(value) : reject(value));
      attempt.unwind = (hasReturned, value) => {
        attempt.unwound = over;
        settle(hasReturned, value);
      };
      void this.#awaitHandler(call, (hasReturned, value) => {
        if (attempt.steps) return attempt.steps.handlerEnded(hasReturned, value);
        attempt.unwind = undefined;
        settle(hasReturned, value);
      });
    });
    return over;
  }

  #conclude(attempt: RunningAttempt, hasReturned: boolean, value: unknown): void {
    if (attempt.unwind) attempt.unwind(hasReturned, value);
    else if (hasReturned) this.#succeeded(attempt, value);
    else this.#failed(attempt, value, true);
  }

  #succeeded({ id, signal, wantsResult }: RunningAttempt, result: unknown): void {
    this.#end(id, signal);
    if (wantsResult) {
      this.#native.succeedWith(id, ...encodeResult(result));
      this.requestFill();
    } else if (mayGoOn(this.#fill)) {
      this.#native.succeedAndFill(id, this.#idleIfGiven(), this.#start);
    } else {
      this.#native.succeed(id);
    }
  }

  #failed({ id, signal, messageId, retried }: RunningAttempt, thrown: unknown, hasFitSchema: boolean): void {
    const willRetry = this.#fail(id, thrown, hasFitSchema);
    this.#end(id, signal);
    this.#tellFailed(messageId, thrown, retried, willRetry);
    this.requestFill();
  }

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
    const withSteps = this.#withSteps.size > 0 && this.#withSteps.get(attempt);
    if (withSteps && this.#withSteps.delete(attempt)) withSteps.steps = undefined;
    if (this.#running.delete(attempt) && this.#isStopped && this.#running.size === 0) this.#parts.ended();
  }
}

function parseOptions(text: string | null): QueueOptions {
  const options: unknown = (text && JSON.parse(text)) ?? '';
  if (options === '') return {};
  if (typeof options !== 'object' || Array.isArray(options)) throw new TypeError('it must be a JSON object');
  return options as QueueOptions;
}

function deadReasonOf(thrown: unknown): DeadReason | undefined {
  if (isPermanentError(thrown)) return 'failed';
  try {
    return thrown instanceof CrashedError ? 'crashed' : undefined;
  } catch {
    return undefined;
  }
}

/** A function of its own each time, so that each can have another name in stack traces. */
function awaiter(name: string): StepHost['awaitWork'] {
  const awaitWork = async (work: () => unknown, ended: Ended): Promise<void> => {
    let result: unknown;
    try {
      result = await work();
    } catch (thrown) {
      return ended(false, thrown);
    }
    ended(true, result);
  };
  return Object.defineProperty(awaitWork, 'name', { value: name });
}
