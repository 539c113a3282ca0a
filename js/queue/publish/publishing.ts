// An adapter's publishes, through either interface, from the call until Rust has them.
import type { Adapter as NativeAdapter } from '../native/addon';
import type { Schema } from '../types/schema';
import { endsWithin } from '../guest/clock';
import { QueueError } from '../errors';
import { aboutChannel } from '../report/logger';
import { InertOptions, checkChannel, encode, sortHostOptions } from './options';
import type { Encoded, SortedOptions } from './options';
import { checkAgainst } from '../values/schema';
import type { Hooks } from '../hooks';
import type { Session } from '../session';
import { summarizeThrown } from '../values/thrown';
import type { Enqueued, PublishOptions } from '../types/adapter';

/** How long `close` waits for asynchronous schemas. */
const CLOSE_WAIT_MS = 5000;

export class Publishing {
  readonly #native: NativeAdapter;
  readonly #hooks: Hooks;
  readonly #session: () => Session;
  readonly #inertOptions = new InertOptions();
  /**
   * An asynchronous schema delays a publish, and the channel's later publishes must not overtake it. For each channel
   * with such publishes, this has a promise that resolves when the last of them has gone to Rust.
   */
  readonly #behindSchema = new Map<string, Promise<void>>();

  constructor(native: NativeAdapter, hooks: Hooks, session: () => Session) {
    this.#native = native;
    this.#hooks = hooks;
    this.#session = session;
  }

  forHost<T>(
    channel: string,
    message: unknown,
    options: PublishOptions | undefined,
    wantsId: boolean,
    id?: string,
  ): Promise<T> {
    return this.#traced(channel, (traceparent) => {
      checkChannel(channel);
      const sorted = sortHostOptions(options);
      const encoded = encode(
        message,
        id ? { ...sorted, extras: { ...sorted.extras, id } } : sorted,
        traceparent,
      );
      const stored = this.#send<T>(channel, encoded, wantsId, undefined);
      this.#inertOptions.check(options, (mistake) => this.#hooks.log.warnOnce(channel, mistake));
      return stored;
    });
  }

  typed(
    channel: string,
    message: unknown,
    options: () => SortedOptions,
    schema: Schema | undefined,
  ): Promise<Enqueued> {
    return this.#traced(channel, (traceparent) => {
      const encoded = encode(message, options(), traceparent);
      // A publish before `connect` is refused, however long its schema would take.
      if (schema) this.#session();
      // The schema checks the JSON, which is what the handler gets. A Date, for example, arrives as a string.
      const parsed = schema && checkAgainst(schema, encoded.content);
      return this.#send(channel, encoded, true, parsed);
    });
  }

  /** Resolves when Rust has all publishes so far, or it is time to give up; undefined when it has them already. */
  allSent(): Promise<unknown> | undefined {
    return this.#behindSchema.size === 0
      ? undefined
      : endsWithin(Promise.all(this.#behindSchema.values()), CLOSE_WAIT_MS);
  }

  #send<T>(
    channel: string,
    encoded: Encoded,
    wantsId: boolean,
    checking: Promise<unknown> | undefined,
  ): Promise<T> {
    const before = this.#behindSchema.size === 0 ? undefined : this.#behindSchema.get(channel);
    if (!before && !checking) return this.#session().publish(channel, encoded, wantsId);
    // The promise is wrapped in an array, so that the next publish waits only for Rust and not for Redis.
    const sendInOrder = async (): Promise<[Promise<T>]> => {
      const [, checked] = await Promise.allSettled([before, checking]);
      if (checked.status === 'rejected') throw checked.reason;
      return [this.#session().publish<T>(channel, encoded, wantsId)];
    };
    const arrived = this.#session().announcePublish(channel);
    const sent = sendInOrder().finally(arrived);
    const forget = (): void =>
      void (this.#behindSchema.get(channel) === last && this.#behindSchema.delete(channel));
    const last: Promise<void> = sent.then(forget, forget);
    this.#behindSchema.set(channel, last);
    return sent.then(
      ([stored]) => stored,
      (thrown: unknown) => this.#refuse(channel, thrown),
    );
  }

  #traced<T>(channel: string, send: (traceparent: string | undefined) => Promise<T>): Promise<T> {
    const { telemetry } = this.#hooks;
    return telemetry && typeof channel === 'string'
      ? telemetry.publish(channel, (traceparent) => this.#sendOrRefuse(channel, send, traceparent))
      : this.#sendOrRefuse(channel, send, undefined);
  }

  #sendOrRefuse<T>(
    channel: string,
    send: (traceparent: string | undefined) => Promise<T>,
    traceparent: string | undefined,
  ): Promise<T> {
    try {
      return send(traceparent);
    } catch (thrown) {
      return this.#refuse(channel, thrown);
    }
  }

  #refuse(channel: unknown, thrown: unknown): Promise<never> {
    const error =
      thrown instanceof QueueError
        ? thrown
        : new QueueError('INVALID_OPTION', `the publish options can not be read: ${summarizeThrown(thrown)}`);
    // The caller may not await its publish, so the log is the only place where this is sure to show.
    const name = typeof channel === 'string' ? channel : '';
    this.#native.countRejected(name);
    this.#hooks.log.write('error', error.code, aboutChannel(name, `1 publish rejected: ${error.message}`));
    return Promise.reject(error);
  }
}
