import { onAbort } from '../guest/on-abort';
import { LazySignal } from '../run/signal';
import type { StepContext } from '../types/steps';

const TRY = Symbol('try');

/** One try of a `run`. Its signal is made on first use, as an attempt's is. */
export class Try {
  readonly #own: LazySignal;
  readonly #ofAttempt: LazySignal;
  #unwatch: (() => void) | undefined;

  constructor(timeout: number, ofAttempt: LazySignal) {
    this.#own = new LazySignal(timeout);
    this.#ofAttempt = ofAttempt;
  }

  get signal(): AbortSignal {
    if (!this.#unwatch) {
      const outer = this.#ofAttempt.get();
      const follow = (): void => this.#own.abort(outer.reason);
      if (outer.aborted) follow();
      this.#unwatch = onAbort(outer, follow);
    }
    return this.#own.get();
  }

  end(): void {
    this.#unwatch?.();
    this.#unwatch = () => {};
    this.#own.end();
  }
}

/** `signal` is an own, enumerable accessor, so that `{ ...context }` keeps it. */
export class TryContext implements StepContext {
  declare signal: AbortSignal;
  readonly [TRY]: Try;
  key: string;
  retried: number;

  static readonly #SIGNAL: PropertyDescriptor & ThisType<TryContext> = {
    enumerable: true,
    get() {
      return this[TRY].signal;
    },
  };

  constructor(key: string, retried: number, ofTry: Try) {
    this[TRY] = ofTry;
    this.key = key;
    this.retried = retried;
    Object.defineProperty(this, 'signal', TryContext.#SIGNAL);
  }
}
