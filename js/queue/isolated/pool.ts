// The children of one `isolated` handler. The subscription's concurrency is what bounds their number.
import { QueueError, RetryLater } from '../errors';
import { inCleanContext } from '../guest/async-context';
import { now, setTimer } from '../guest/clock';
import { onAbort } from '../guest/on-abort';
import { holdAttempt, reportNotLoaded } from '../run/hosted-work';
import type { MessageContext } from '../types/adapter';
import { ResultWithoutJson } from '../values/json';
import { summarizeThrown } from '../values/thrown';
import { Child } from './child';
import type { Outcome } from './child';
import { pack, unpackThrown } from './packing';
import { toLine } from './protocol';
import type { Facts } from './protocol';
import type { Settings } from './settings';

/** How long a message is put off when no child can load the module. */
const LOAD_RETRY_MS = 1000;

export class Pool {
  readonly #settings: Settings;
  /** The last to be used comes last and is taken first, so that those beyond the need leave. Some may be loading. */
  readonly #idle: { child: Child; since: number }[] = [];
  #hasTimer = false;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Resolves once a child has the module. */
  async load(): Promise<void> {
    const child = this.#take();
    this.#putBack(child);
    await child.loaded;
  }

  async run(message: unknown, context: MessageContext): Promise<unknown> {
    const { signal } = context;
    const request = requestOf(message, context);
    signal.throwIfAborted();
    let outcome = await this.#attempt(request, context, false);
    if (outcome.type === 'ended' && outcome.isInnocent) outcome = await this.#attempt(request, context, true);
    if (outcome.type === 'ended') throw signal.aborted ? signal.reason : outcome.error;
    if (outcome.type === 'threw') throw unpackThrown(outcome.thrown);
    if (outcome.problem !== undefined) return new ResultWithoutJson(outcome.problem);
    return outcome.json === undefined ? undefined : JSON.parse(outcome.json);
  }

  /** A second try has a new child, in which nothing is left over. */
  async #attempt(request: string, context: MessageContext, isSecondTry: boolean): Promise<Outcome> {
    const { signal, progress } = context;
    const release = holdAttempt(context);
    let child: Child | undefined;
    let unwatch: (() => void) | undefined;
    try {
      child = isSecondTry ? this.#start() : this.#take();
      child.setAwaited(true);
      if (!child.isLoaded && !signal.aborted) await untilLoaded(child, signal);
      // The handler has not run, so the message spends nothing, and finds this child when it is back.
      if (signal.aborted) throw new RetryLater(0);
      unwatch = onAbort(signal, () => child?.abort(signal.reason));
      return await child.run(request, progress, !isSecondTry);
    } catch (thrown) {
      if (thrown instanceof RetryLater) throw thrown;
      reportNotLoaded(context, thrown);
      throw new RetryLater(LOAD_RETRY_MS);
    } finally {
      unwatch?.();
      if (child) this.#putBack(child);
      release();
    }
  }

  #take(): Child {
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      if (idle.child.isUsable) return idle.child;
    }
    return this.#start();
  }

  /** Its pipes would keep the async context that they are made in. */
  #start(): Child {
    return inCleanContext(() => new Child(this.#settings));
  }

  #putBack(child: Child): void {
    child.setAwaited(false);
    if (child.isUsable) this.#idle.push({ child, since: now() });
    this.#setTimer();
  }

  #setTimer(): void {
    const [longest] = this.#idle;
    if (this.#hasTimer || !longest) return;
    this.#hasTimer = true;
    setTimer(longest.since + this.#settings.idleTimeout, this.#dismissIdle);
  }

  readonly #dismissIdle = (): void => {
    const limit = now() - this.#settings.idleTimeout;
    const due = this.#idle.filter(({ since }) => since <= limit).length;
    for (const { child } of this.#idle.splice(0, due)) {
      if (child.isLoaded) child.leave();
      else this.#putBack(child);
    }
    this.#hasTimer = false;
    this.#setTimer();
  };
}

/** Also resolves when the signal aborts. */
function untilLoaded(child: Child, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const unwatch = onAbort(signal, resolve);
    child.loaded.then(resolve, reject).finally(unwatch);
  });
}

function requestOf(message: unknown, context: MessageContext): string {
  const { channel, id, messageId, key, retried, deliveries, group, priority, scheduledAt, queueOptions } =
    context;
  const facts: Facts = {
    channel,
    id,
    messageId,
    key,
    retried,
    deliveries,
    group,
    priority,
    scheduledAt,
    queueOptions,
  };
  try {
    return toLine({ type: 'run', message: pack(message), facts });
  } catch (cause) {
    const why = summarizeThrown(cause);
    throw new QueueError(
      'INVALID_MESSAGE',
      `the message can not be copied to the handler's process: ${why}`,
      { cause },
    );
  }
}
