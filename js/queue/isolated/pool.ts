// The children of one `isolated` handler. The subscription's concurrency is what bounds their number.
import { QueueError, RetryLater } from '../errors';
import { inCleanContext } from '../guest/async-context';
import { now, setTimer } from '../guest/clock';
import { reportNotLoaded } from '../run/hosted-work';
import type { MessageContext } from '../types/adapter';
import { ResultWithoutJson } from '../values/json';
import { summarizeThrown } from '../values/thrown';
import { Allowance } from './allowance';
import { Child } from './child';
import type { Outcome } from './child';
import { pack, unpackThrown } from './packing';
import { FACTS, toLine } from './protocol';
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
    const request = requestOf(message, context);
    const allowance = new Allowance(context);
    let outcome: Outcome;
    try {
      outcome = await this.#try(request, context, allowance, false);
      if (outcome.type === 'ended' && outcome.isInnocent && allowance.renew())
        outcome = await this.#try(request, context, allowance, true);
    } finally {
      allowance.end();
    }
    if (outcome.type === 'ended') throw allowance.stop ? allowance.stop.reason : outcome.error;
    if (outcome.type === 'threw') throw unpackThrown(outcome.thrown);
    if (outcome.problem !== undefined) return new ResultWithoutJson(outcome.problem);
    return outcome.json === undefined ? undefined : JSON.parse(outcome.json);
  }

  /** A second try has a new child, in which nothing is left over. */
  async #try(
    request: string,
    context: MessageContext,
    allowance: Allowance,
    isSecond: boolean,
  ): Promise<Outcome> {
    let child: Child;
    try {
      child = isSecond ? this.#start() : this.#take();
      child.setAwaited(true);
      if (!child.isLoaded) await allowance.waitFor(child.loaded);
    } catch (thrown) {
      reportNotLoaded(context, thrown);
      throw new RetryLater(LOAD_RETRY_MS);
    }
    try {
      if (allowance.stop) throw allowance.stop.reason;
      allowance.onStop = () => child.abort(allowance.stop?.reason);
      return await child.run(request, context.progress, !isSecond);
    } finally {
      this.#putBack(child);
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

function requestOf(message: unknown, context: MessageContext): string {
  const facts = Object.fromEntries(FACTS.map((name) => [name, context[name]])) as Facts;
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
