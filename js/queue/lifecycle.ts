// Connecting, draining and closing in any order and any number of times, with the subscriptions that outlive them.
import type { Adapter as NativeAdapter, Call } from './native/addon';
import { callNative, settingsJson } from './native/calls';
import { QueueError } from './errors';
import { aboutChannel } from './report/logger';
import { loaders } from './run/hosted-work';
import { SECOND_SUBSCRIBE, eventMistake } from './run/mistakes';
import { Session } from './session';
import type { Hooks } from './hooks';
import { checkKeys } from './values/known-keys';
import type { AnyEvent, Subscription, Typing } from './run/subscription';
import type { CloseOptions } from './types/adapter';
import type { BatchEvent } from './types/batches';

interface Registration {
  event: AnyEvent;
  settings: string;
  typing: Typing | undefined;
  /** Absent while the adapter is not reading. */
  live?: Subscription | undefined;
}

/** What the plugin adds to a `connect`. */
export type Hosting = Omit<Extract<Call, { type: 'connect' }>, 'type'>;

type State =
  | { is: 'closed' }
  | { is: 'connecting'; session: Session; done: Promise<void> }
  | { is: 'reading'; session: Session }
  /** Connected, but not reading: publishes and operations work. */
  | { is: 'drained'; session: Session }
  | { is: 'closing'; session: Session; done: Promise<void> };

export class Lifecycle {
  readonly #native: NativeAdapter;
  readonly #hooks: Hooks;
  readonly #registrations = new Map<string, Registration>();
  #state: State = { is: 'closed' };
  /** Counts `drain` and `close`, so that a `connect` can tell that it was overtaken by one. */
  #stops = 0;

  constructor(native: NativeAdapter, hooks: Hooks) {
    this.#native = native;
    this.#hooks = hooks;
  }

  /** There is one from the end of `connect` to the end of `close`. */
  get session(): Session | undefined {
    const state = this.#state;
    return state.is === 'closed' || state.is === 'connecting' ? undefined : state.session;
  }

  async connect(hosting?: Hosting): Promise<void> {
    const stops = this.#stops;
    if (this.#state.is === 'closing') {
      await this.#state.done;
      if (stops !== this.#stops)
        throw new QueueError('CLOSED', 'the adapter was closed again before it connected');
    }
    if (this.#state.is === 'closed') {
      const session = new Session(this.#native, this.#hooks);
      this.#state = { is: 'connecting', session, done: this.#open(session, hosting) };
    }
    if (this.#state.is === 'connecting') await this.#state.done;
    if (stops === this.#stops) this.#startReading();
  }

  async #open(session: Session, hosting: Hosting | undefined): Promise<void> {
    const isCurrent = (): boolean => this.#state.is === 'connecting' && this.#state.session === session;
    try {
      await session.call({ type: 'connect', ...hosting });
      if (!isCurrent()) throw new QueueError('CLOSED', 'the adapter closed while it was connecting');
    } catch (error) {
      if (isCurrent()) this.#state = { is: 'closed' };
      session.end();
      throw error;
    }
    this.#state = { is: 'drained', session };
    this.#hooks.telemetry?.start();
  }

  /** With `typing` it refuses what the host's interface only warns of. */
  subscribe(channel: string, event: AnyEvent, typing?: Typing): void {
    checkEvent(event, typing);
    const { concurrency, interval, size, wait, by, onError } = event as BatchEvent;
    const batch = typing?.takesBatches && { size, wait, by, onError };
    const settings = settingsJson({ concurrency, interval, batch });
    callNative(() => this.#native.checkSubscription(channel, settings));
    loaders.get(event.process)?.check();
    const earlier = this.#registrations.get(channel);
    if (earlier && typing) {
      throw new QueueError(
        'INVALID_ARGUMENT',
        `the channel ${JSON.stringify(channel)} has a handler already: unsubscribe first`,
      );
    }
    // The host subscribes the same event again at each of its starts.
    if (earlier?.event === event) return;
    if (earlier) return this.#hooks.log.warnOnce(channel, SECOND_SUBSCRIBE);
    const registration = { event, settings, typing };
    if (this.#state.is === 'reading') this.#read(channel, registration);
    this.#registrations.set(channel, registration);
  }

  unsubscribe(channel: string): void {
    this.#registrations.get(channel)?.live?.stop();
    this.#registrations.delete(channel);
  }

  async unsubscribeAndWait(channel: string): Promise<void> {
    this.unsubscribe(channel);
    const { session } = this;
    if (!session) return;
    const ended = session.call<void>({ type: 'unsubscribed', channel }).catch(ignoreClosed);
    await this.#hooks.selfWait.watch('unsubscribe', ended, session.frameNamesOf(channel));
  }

  async drain(options: CloseOptions | undefined): Promise<void> {
    const call: Call = { type: 'drain', options };
    this.#beginStop(call);
    await this.session?.call(call).catch(ignoreClosed);
  }

  /** Publishes are taken until `allSent` has resolved. */
  async close(options: CloseOptions | undefined, allSent: Promise<unknown> | undefined): Promise<void> {
    const call: Call = { type: 'close', options };
    this.#beginStop(call);
    const state = this.#state;
    if (state.is === 'closed') return this.#hooks.log.flush();
    const { session } = state;
    if (state.is === 'connecting') {
      this.#state = { is: 'closed' };
      return session.end();
    }
    // Each call goes to Rust, since a second one may bring a timeout.
    const close = (): Promise<void> => (this.session === session ? session.call(call) : Promise.resolve());
    const ended = (allSent?.then(close) ?? close()).catch(ignoreClosed).finally(() => this.#end(session));
    if (state.is !== 'closing') this.#state = { is: 'closing', session, done: ended.catch(() => {}) };
    await ended;
  }

  #end(session: Session): void {
    if (this.session !== session) return;
    this.#state = { is: 'closed' };
    this.#hooks.telemetry?.stop();
    session.end();
    this.#hooks.log.flush();
  }

  #startReading(): void {
    if (this.#state.is !== 'drained') return;
    this.#state = { is: 'reading', session: this.#state.session };
    for (const [channel, registration] of this.#registrations) {
      try {
        this.#read(channel, registration);
      } catch (error) {
        // Only `connect` finds out that a plain URL leads to a Cluster, which refuses some names.
        this.#hooks.log.write(
          'error',
          'refused',
          aboutChannel(channel, `not subscribed: ${(error as Error).message}`),
        );
      }
    }
  }

  #read(channel: string, registration: Registration): void {
    registration.live ??= this.session?.subscribe(
      channel,
      registration.event,
      registration.settings,
      registration.typing,
    );
  }

  #beginStop(call: Call): void {
    callNative(() => this.#native.checkStop(settingsJson(call)));
    this.#stops++;
    if (this.#state.is === 'reading') this.#state = { is: 'drained', session: this.#state.session };
    for (const registration of this.#registrations.values()) {
      registration.live?.stop();
      registration.live = undefined;
    }
  }
}

function checkEvent(event: AnyEvent, typing: Typing | undefined): void {
  const isStrict = typing !== undefined;
  // An instance of a class may well have fields of its own.
  if (isStrict && Object.getPrototypeOf(event ?? 0) === Object.prototype) {
    const ofBatches = typing.takesBatches ? ['size', 'wait', 'by', 'onError'] : [];
    checkKeys(event, ['process', ...ofBatches, 'idle', 'concurrency', 'interval'], 'the event');
  }
  if (typeof event?.process !== 'function')
    throw new QueueError('INVALID_ARGUMENT', 'event.process must be a function');
  if (event.idle !== undefined && event.idle !== null && typeof event.idle !== 'function') {
    throw new QueueError('INVALID_ARGUMENT', 'event.idle must be a function');
  }
  if (typing?.takesBatches && loaders.has(event.process)) {
    throw new QueueError(
      'INVALID_ARGUMENT',
      'an isolated handler takes one message at a time: use subscribe',
    );
  }
  if (event.concurrency === 0 && loaders.has(event.process)) {
    throw new QueueError(
      'INVALID_OPTION',
      'concurrency must be at least 1 for an isolated handler, or each waiting message starts a process',
    );
  }
  const mistake = eventMistake(event, isStrict);
  if (mistake) throw new QueueError('INVALID_ARGUMENT', mistake);
}

/** Another `close` finished first, which is what this call was waiting for. */
function ignoreClosed(error: QueueError): void {
  if (error.code !== 'CLOSED') throw error;
}
