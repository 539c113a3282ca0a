// An adapter's events. A listener that throws or rejects is logged, and harms nothing.
import { QueueError } from '../errors';
import { guarded } from './logger';
import type { Log } from './logger';
import { summarizeThrown } from '../values/thrown';
import type { Alert, Failure } from '../types/adapter';

export interface Events {
  alert: Alert;
  failed: Failure;
}

type Listener<Value> = (value: Value) => unknown;

export class Listeners {
  readonly #log: Log;
  readonly #all: { [Name in keyof Events]: Set<Listener<Events[Name]>> } = {
    alert: new Set(),
    failed: new Set(),
  };

  constructor(log: Log) {
    this.#log = log;
  }

  add<Name extends keyof Events>(event: Name, listener: Listener<Events[Name]>): void {
    if (!Object.hasOwn(this.#all, event) || typeof listener !== 'function') {
      throw new QueueError('INVALID_ARGUMENT', "on takes the event 'alert' or 'failed', and a function");
    }
    this.#all[event].add(listener);
  }

  remove<Name extends keyof Events>(event: Name, listener: Listener<Events[Name]>): void {
    if (Object.hasOwn(this.#all, event)) this.#all[event].delete(listener);
  }

  emit<Name extends keyof Events>(event: Name, value: Events[Name]): void {
    for (const listener of this.#all[event]) this.tell(event, listener, value);
  }

  tell<Value>(name: string, listener: Listener<Value> | undefined, value: Value): void {
    const article = /^[aeiou]/.test(name) ? 'an' : 'a';
    const failed = (thrown: unknown): void =>
      this.#log.write(
        'error',
        'listener',
        `redis queue: ${article} ${name} listener failed: ${summarizeThrown(thrown)}`,
      );
    void guarded(() => listener?.(value), failed);
  }
}
