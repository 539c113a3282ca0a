// `context.step`. It checks the arguments, and says for each kind of step what there is to do and what it gives.
import { types } from 'node:util';
import { settingsJson } from '../native/calls';
import { optionLists } from '../publish/options';
import type { ChannelPublishOptions } from '../types/publish';
import type { MapOptions, StepContext, StepOptions, Steps, WaitOptions } from '../types/steps';
import { checkKeys } from '../values/known-keys';
import { checkSchema } from '../values/schema';
import { checkMapOptions, checkWaitOptions, checkWork, wrong } from './arguments';
import { childrenOf, destinationOf, oneChild, resultsOfChildren, settledChildren } from './children';
import { STEP_METHODS } from './refused';
import { StepRun } from './run';
import type { Attempt, StepCall } from './run';

export class AttemptSteps implements Steps {
  readonly #attempt: Attempt;

  // So that `const { run } = step` works, while a handler that uses no step pays for no closure.
  static {
    for (const name of STEP_METHODS) {
      const method: (...args: never[]) => unknown = this.prototype[name];
      Object.defineProperty(this.prototype, name, {
        get(this: AttemptSteps) {
          return method.bind(this);
        },
      });
    }
  }

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
  }

  run(name: string, work: (context: StepContext) => unknown, options?: StepOptions): Promise<never> {
    return this.#call(name, () => {
      checkWork(work);
      if (options === undefined) return { name, kind: 'run', work };
      return { name, kind: 'run', work, timeout: options?.timeout, options: settingsJson(options) };
    });
  }

  sleep(name: string, time: number | Date): Promise<void> {
    return this.#call(name, () => {
      if (typeof time !== 'number' && !types.isDate(time))
        throw wrong('step.sleep takes a name, and a number of milliseconds or a Date');
      // What is left of a time that has passed is less than nothing.
      const options =
        typeof time === 'number' ? { ms: Math.max(time, 0) } : { date: Math.max(time.getTime(), 0) };
      return { name, kind: 'sleep', options: settingsJson(options) };
    });
  }

  waitFor(name: string, options?: WaitOptions): Promise<never> {
    return this.#call(name, () => {
      checkWaitOptions(options);
      const schema = options?.schema ?? undefined;
      checkSchema(schema);
      return { name, kind: 'waitFor', schema, options: settingsJson({ ...options, schema: schema && true }) };
    });
  }

  call(name: string, channel: unknown, message: unknown, options?: ChannelPublishOptions): Promise<never> {
    return this.#one(name, 'call', channel, message, options);
  }

  publish(name: string, channel: unknown, message: unknown, options?: ChannelPublishOptions): Promise<never> {
    return this.#one(name, 'publish', channel, message, options);
  }

  map(name: string, channel: unknown, messages: readonly unknown[], given?: object): Promise<never> {
    return this.#call(name, () => {
      if (!Array.isArray(messages)) throw wrong('step.map takes a name, a channel and an array of messages');
      checkMapOptions(given);
      const { options, ...rest } = (given ?? {}) as MapOptions & { settled?: boolean };
      if (typeof options !== 'function')
        checkKeys(options, optionLists().typedNames, "the children's options");
      const to = destinationOf(channel, this.#attempt.host.place);
      return {
        name,
        kind: 'map',
        options: settingsJson(rest),
        children: { to, count: messages.length, at: childrenOf(to, [...messages], options) },
        decode: (ends) => (rest.settled ? settledChildren : resultsOfChildren)(name, ends),
      };
    });
  }

  #one(
    name: string,
    kind: 'call' | 'publish',
    channel: unknown,
    message: unknown,
    options: ChannelPublishOptions | undefined,
  ): Promise<never> {
    return this.#call(name, () => {
      const to = destinationOf(channel, this.#attempt.host.place);
      const children = { to, count: 1, at: oneChild(to, message, options) };
      return { name, kind, children, decode: (ends) => resultsOfChildren(name, ends)[0] };
    });
  }

  #call(name: string, describe: () => StepCall): Promise<never> {
    try {
      if (typeof name !== 'string' || !name.isWellFormed())
        throw wrong("a step's name must be a string, and comes first");
      return StepRun.call(this.#attempt, describe()) as Promise<never>;
    } catch (thrown) {
      return Promise.reject(thrown);
    }
  }
}
