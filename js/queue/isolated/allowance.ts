// Says when an attempt must stop. Its `timeout` and `deadline` count from when a child is given the message: an abort
// costs a child, so if they counted the next one's start-up, one slow message could make all that follow it fail.
import { clearTimer, now, setTimer } from '../guest/clock';
import type { Timer } from '../guest/clock';
import { onAbort } from '../guest/on-abort';
import { Context } from '../run/context';
import { holdAttempt } from '../run/hosted-work';
import type { MessageContext } from '../types/adapter';
import { read } from '../values/thrown';

export class Allowance {
  /** Set once the attempt must stop. */
  stop: { reason: unknown } | undefined;
  /** Called then. */
  onStop: (() => void) | undefined;
  readonly #unwatch: (() => void) | undefined;
  readonly #release: (until: number) => void;
  readonly #startedAt = now();
  /** How much later than the attempt its handler has begun. Undefined while it waits for a child. */
  #delay: number | undefined = 0;
  /** The first limit that has passed by the attempt's own clock. */
  #passed: { at: number; reason: unknown } | undefined;
  #deadlineAt: number | undefined;
  #timer: Timer | undefined;

  /** Throws the reason if the attempt has been aborted already. */
  constructor(context: MessageContext) {
    // The hold hears of Rust's aborts, and to make a signal would be a tenth of the work.
    const signal = Context.isAbortedOnlyByRust(context) ? undefined : context.signal;
    signal?.throwIfAborted();
    this.#release = holdAttempt(context, (reason) => {
      if (isTimeLimit(reason)) this.#deadlineAt = now();
      this.#aborted(reason);
    });
    this.#unwatch = signal && onAbort(signal, () => this.#aborted(signal.reason));
  }

  /** Waits for a child to load, or until the attempt must stop. The handler then has all its time before it. */
  async waitFor(loaded: Promise<void>): Promise<void> {
    this.#delay = undefined;
    clearTimer(this.#timer);
    try {
      await new Promise<void>((resolve, reject) => {
        this.onStop = resolve;
        loaded.then(resolve, reject);
      });
    } finally {
      this.#delay = now() - this.#startedAt;
    }
    this.#enforce();
  }

  /** Gives whether the attempt may go on in another child, as it may if it has only run out of time. */
  renew(): boolean {
    if (this.stop && isTimeLimit(this.stop.reason)) this.stop = undefined;
    return !this.stop;
  }

  end(): void {
    this.#unwatch?.();
    clearTimer(this.#timer);
    // Rust's deadline knows nothing of the delay, and would fail an attempt whose outcome is on its way.
    this.#release((this.#deadlineAt ?? now()) + (this.#delay ?? 0));
  }

  #aborted(reason: unknown): void {
    if (!isTimeLimit(reason)) return this.#stopFor(reason);
    this.#passed ??= { at: now(), reason };
    this.#enforce();
  }

  #enforce(): void {
    if (this.stop || !this.#passed || this.#delay === undefined) return;
    const { at, reason } = this.#passed;
    clearTimer(this.#timer);
    if (this.#delay === 0) this.#stopFor(reason);
    else this.#timer = setTimer(at + this.#delay, () => this.#stopFor(reason));
  }

  #stopFor(reason: unknown): void {
    clearTimer(this.#timer);
    this.stop = { reason };
    this.onStop?.();
  }
}

function isTimeLimit(reason: unknown): boolean {
  return read(reason, 'name') === 'TimeoutError';
}
