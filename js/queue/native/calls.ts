// How values cross to the native module, whose types are in addon.d.ts: settings, calls, events and errors
// go as JSON text.
import type { Call, NativeError, OperationRequest } from './addon';
import { QueueError } from '../errors';

/** For a call that waits for a message. */
export interface Watch {
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: unknown) => unknown) | undefined;
}

/** Makes a call of the session, and resolves to its answer. */
export type Ask = <Answer>(call: Call, watch?: Watch) => Promise<Answer>;

/** Names an adapter's `Ask`. It is registered, since the tools for tests are a bundle of their own. */
export const ASK = Symbol.for('digiforce-queue.ask');

/** Runs an operation of the table, and resolves to its answer. */
export type Operate = <Answer>(request: OperationRequest) => Promise<Answer>;

/** One slice of bounded work. So it can be empty, and still have a `next`. */
export interface Slice<Item> {
  items: Item[];
  /** The `after` of the next slice; null at the end. */
  next: string | null;
  /** How many this slice has looked at. */
  scanned: number;
}

export type Place = 'waiting' | 'active' | 'delayed' | 'parked' | 'dead';

export type MetricsSample = {
  name: string;
  points: { labels: Record<string, string>; value: number }[];
}[];

export function toQueueError({ code, message, cause }: NativeError): QueueError {
  return new QueueError(code, message, cause === undefined ? undefined : { cause: new Error(cause) });
}

/** What a native call threw: one of our errors as JSON, or else a bug. */
export function fromNative(thrown: unknown): QueueError {
  const { message } = thrown as Error;
  return message.startsWith('{"code"')
    ? toQueueError(JSON.parse(message) as NativeError)
    : new QueueError('INTERNAL', message, { cause: thrown });
}

export function callNative<T>(call: () => T): T {
  try {
    return call();
  } catch (thrown) {
    throw fromNative(thrown);
  }
}

/** JSON in which what JSON would drop or turn to null stays visible, so that Rust can refuse it by name. */
export function settingsJson(settings: unknown): string {
  try {
    return JSON.stringify(settings ?? null, (_, value: unknown) => {
      if (typeof value === 'number') return Number.isFinite(value) ? value : [String(value)];
      if (typeof value === 'string') return value.isWellFormed() ? value : ['half a character'];
      return ['function', 'symbol', 'bigint'].includes(typeof value) ? [typeof value] : value;
    });
  } catch (cause) {
    throw new QueueError('INVALID_OPTION', 'the options must be plain values, with no cycles', { cause });
  }
}
