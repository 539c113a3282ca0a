// Finds out that a handler awaits a stop which waits for that handler. V8's stack traces name the async functions
// that await the current one, so only a stop pays for this. An `AsyncLocalStorage` would slow every promise of the
// process before Node 24, and could not tell `await queue.close()` from `void queue.close()`.
import { endsWithin } from '../guest/clock';
import { QueueError } from '../errors';

const MAX_CHECK_INTERVAL_MS = 1000;

let guards = 0;

/** One for each adapter: a handler may well await the stop of another. */
export class SelfWaitGuard {
  readonly #name = `queue${++guards}Attempt`;
  #named = 0;

  /** Takes the async function that awaits a subscription's handlers. Returns a name for `watch`'s `only`. */
  nameFrame(run: (...args: never[]) => Promise<void>): string {
    const name = `${this.#name}${++this.#named}_`;
    Object.defineProperty(run, 'name', { value: name });
    return name;
  }

  /** Ends as `stop` does, unless a handler awaits the result. It may begin to at any time. */
  async watch(method: string, stop: Promise<void>, only?: string[]): Promise<void> {
    for (let wait = 1; !(await endsWithin(stop, wait)); wait = Math.min(2 * wait, MAX_CHECK_INTERVAL_MS)) {
      const stack = wholeStack();
      if (!(only ?? [this.#name]).some((name) => stack.includes(name))) continue;
      throw new QueueError(
        'AWAITED_IN_HANDLER',
        `${method}() waits for every handler, so a handler can not await it: write void ${only ? 'channel' : 'queue'}.${method}(). The stop goes on.`,
      );
    }
  }
}

export function wholeStack(): string {
  const { stackTraceLimit } = Error;
  // Unlike an assignment, this does not throw in a host that has frozen the built-ins.
  Reflect.set(Error, 'stackTraceLimit', Infinity);
  try {
    return String(new Error().stack);
  } finally {
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  }
}
