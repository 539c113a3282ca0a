import type { LazySignal } from './signal';
import type { MessageContext, QueueOptions } from '../types/adapter';

// Not a private field, which a proxy of the context, or an object that inherits from it, could not reach.
const ATTEMPT = Symbol('attempt');

/** What a context knows of its attempt. */
export interface OwnAttempt {
  readonly signal: LazySignal;
  /** See `holdAttempt`. */
  hold?(): () => void;
  /** See `reportNotLoaded`. */
  notLoaded?(error: unknown): void;
}

export function attemptOf(context: object): OwnAttempt | undefined {
  return (context as Partial<Context> | undefined)?.[ATTEMPT];
}

/** `signal` is an own, enumerable accessor, so that `{ ...context }` keeps it. */
export class Context implements MessageContext {
  declare signal: AbortSignal;
  readonly [ATTEMPT]: OwnAttempt;
  channel: string;
  id: string;
  messageId: string;
  key: string;
  retried: number;
  deliveries: number;
  group: string | undefined;
  priority = 0;
  queueOptions: QueueOptions;
  progress: MessageContext['progress'];
  step: MessageContext['step'];

  // One descriptor for all contexts keeps them one shape to V8; a getter for each would be several times slower.
  static readonly #SIGNAL: PropertyDescriptor & ThisType<Context> = {
    enumerable: true,
    configurable: true,
    get() {
      return this[ATTEMPT].signal.get();
    },
    set(value: AbortSignal) {
      Object.defineProperty(this, 'signal', { value, writable: true });
    },
  };

  /** Whether nobody has replaced its signal, and that has no timeout. Then only Rust can abort it. */
  static isAbortedOnlyByRust(context: object): boolean {
    const isOwn = Object.getOwnPropertyDescriptor(context, 'signal')?.get === Context.#SIGNAL.get;
    return isOwn && attemptOf(context)?.signal.timeoutAt === Infinity;
  }

  constructor(
    channel: string,
    id: string,
    messageId: string,
    key: string,
    deliveries: number,
    queueOptions: QueueOptions,
    attempt: OwnAttempt,
    progress: MessageContext['progress'],
    step: MessageContext['step'],
  ) {
    this[ATTEMPT] = attempt;
    this.channel = channel;
    this.id = id;
    this.messageId = messageId;
    this.key = key;
    this.retried = countOr(queueOptions.retried, 0);
    this.deliveries = deliveries;
    this.queueOptions = queueOptions;
    this.progress = progress;
    this.step = step;
    Object.defineProperty(this, 'signal', Context.#SIGNAL);
  }
}

export function parseOptions(text: string | null): QueueOptions {
  const options: unknown = (text && JSON.parse(text)) ?? '';
  if (options === '') return {};
  if (typeof options !== 'object' || Array.isArray(options)) throw new TypeError('it must be a JSON object');
  return options as QueueOptions;
}

/** Other producers may have stored anything. */
export function countOr(stored: unknown, otherwise: number): number {
  const number = typeof stored === 'string' ? Number.parseFloat(stored) : stored;
  return typeof number === 'number' && number >= 0 ? number : otherwise;
}
