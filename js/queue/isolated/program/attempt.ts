// One attempt in the child, and the context that its handler gets.
import { QueueError } from '../../errors';
import { refusedSteps } from '../../steps/refused';
import type { IsolatedContext } from '../../types/isolated';
import { toJson } from '../../values/json';
import type { Facts } from '../protocol';
import { reply } from './reply';

/** The core's limit. It is checked here, since `progress` throws at once. */
const MAX_PROGRESS_BYTES = 16 << 10;

const step = refusedSteps(
  'an isolated handler has no steps: use them in an ordinary handler, and call this channel with step.call',
);

export class Attempt {
  isOver = false;
  #controller: AbortController | undefined;

  /** Made on first use, since it costs as much as the rest of an attempt. */
  get controller(): AbortController {
    return (this.#controller ??= new AbortController());
  }

  contextWith(facts: Facts): IsolatedContext {
    const signal = (): AbortSignal => this.controller.signal;
    const own = {
      group: undefined,
      step,
      progress: (value: unknown) => this.#progress(value),
      get signal() {
        return signal();
      },
      set signal(value) {
        Object.defineProperty(this, 'signal', { value, writable: true });
      },
    };
    return Object.assign(own, facts);
  }

  #progress(value: unknown): void {
    const json = toJson(value, 'INVALID_ARGUMENT', 'the progress');
    const bytes = Buffer.byteLength(json);
    if (bytes > MAX_PROGRESS_BYTES) {
      const message = `the progress has ${bytes} bytes of JSON, and the limit is ${MAX_PROGRESS_BYTES}`;
      throw new QueueError('INVALID_ARGUMENT', message);
    }
    if (!this.isOver) reply({ type: 'progress', json });
  }
}
