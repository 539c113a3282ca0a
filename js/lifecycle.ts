// Connecting, draining and closing in any order and any number of times, with the subscriptions that outlive them.
import { callNative, settingsJson } from './binding';
import type { NativeAdapter } from './binding';
import { QueueError } from './errors';
import { Session } from './session';
import type { SessionHooks } from './session';
import type { Subscription } from './subscription';
import type { CloseOptions, QueueEvent } from './types';

interface Registration {
  event: QueueEvent;
  settings: string;
  /** Absent while the adapter is not reading. */
  live?: Subscription | undefined;
}

export class Lifecycle {
  /** Set from the end of `connect` to the end of `close`. */
  session: Session | undefined;
  readonly #native: NativeAdapter;
  readonly #hooks: SessionHooks;
  readonly #registrations = new Map<string, Registration>();
  #opening: { session: Session; done: Promise<void> } | undefined;
  #closing: Promise<void> | undefined;
  #isReading = false;
  /** Counts `drain` and `close`, so that a `connect` can tell that it was overtaken by one. */
  #stops = 0;

  constructor(native: NativeAdapter, hooks: SessionHooks) {
    this.#native = native;
    this.#hooks = hooks;
  }

  async connect(): Promise<void> {
    const stops = this.#stops;
    if (this.#closing) {
      await this.#closing;
      if (stops !== this.#stops)
        throw new QueueError('CLOSED', 'the adapter was closed again before it connected');
    }
    if (!this.session) await (this.#opening ??= this.#open()).done;
    if (stops !== this.#stops) return;
    this.#isReading = true;
    for (const [channel, registration] of this.#registrations) this.#read(channel, registration);
  }

  #open(): { session: Session; done: Promise<void> } {
    const session = new Session(this.#native, this.#hooks);
    const connect = async (): Promise<void> => {
      try {
        await session.call('connect');
        if (this.#opening?.session !== session)
          throw new QueueError('CLOSED', 'the adapter closed while it was connecting');
        this.session = session;
        this.#hooks.telemetry?.start();
      } catch (error) {
        session.end();
        throw error;
      } finally {
        if (this.#opening?.session === session) this.#opening = undefined;
      }
    };
    return { session, done: connect() };
  }

  subscribe(channel: string, event: QueueEvent): void {
    const settings = settingsJson({ concurrency: event.concurrency, interval: event.interval });
    callNative(() => this.#native.checkSubscription(channel, settings));
    if (this.#registrations.has(channel)) return;
    const registration = { event, settings };
    this.#registrations.set(channel, registration);
    if (this.#isReading) this.#read(channel, registration);
  }

  unsubscribe(channel: string): void {
    this.#registrations.get(channel)?.live?.stop();
    this.#registrations.delete(channel);
  }

  async drain(): Promise<void> {
    this.#stopReading();
    await this.session?.call('drain').catch(ignoreClosed);
  }

  async close(options: CloseOptions | undefined): Promise<void> {
    callNative(() => this.#native.checkClose(settingsJson({ operation: 'close', argument: options })));
    this.#stopReading();
    const [opening, session] = [this.#opening, this.session];
    this.#opening = undefined;
    opening?.session.end();
    if (!session) return;
    // Each call goes to Rust, since a second one may bring a timeout.
    const closed = session.call('close', undefined, options).catch(ignoreClosed);
    const ended = closed.then(
      () => this.#end(session),
      (error: unknown) => {
        this.#end(session);
        throw error;
      },
    );
    this.#closing ??= ended.catch(() => {});
    await ended;
  }

  #end(session: Session): void {
    if (this.session !== session) return;
    this.session = this.#closing = undefined;
    this.#hooks.telemetry?.stop();
    session.end();
  }

  #read(channel: string, registration: Registration): void {
    registration.live ??= this.session?.subscribe(channel, registration.event, registration.settings);
  }

  #stopReading(): void {
    this.#stops++;
    this.#isReading = false;
    for (const registration of this.#registrations.values()) {
      registration.live?.stop();
      registration.live = undefined;
    }
  }
}

/** Another `close` finished first, which is what this call was waiting for. */
function ignoreClosed(error: QueueError): void {
  if (error.code !== 'CLOSED') throw error;
}
