// One attempt in the child, and the context that its handler gets.
import { refusedSteps } from '../../steps/refused';
import type { IsolatedContext } from '../../types/isolated';
import { encodeProgress } from '../../values/json';
import type { Facts } from '../protocol';
import { reply } from './reply';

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
    const json = encodeProgress(value);
    if (!this.isOver) reply({ type: 'progress', json });
  }
}
