// The steps of `testContext`. Values pass through JSON and failures become `StepError`s, as they do on Redis.
import { AsyncLocalStorage } from 'node:async_hooks';
import { types } from 'node:util';
import { PermanentError, QueueError, asRetryLater, isPermanentError } from '../queue/errors';
import { checkMapOptions, checkWaitOptions, checkWork, wrong } from '../queue/steps/arguments';
import { resultsOfChildren, settledChildren } from '../queue/steps/children';
import { decodeFailure, encodeFailure } from '../queue/steps/failure';
import type {
  ChildChannel,
  StepContext,
  StepKind,
  StepOptions,
  Steps,
  WaitOptions,
} from '../queue/types/steps';
import { toJson } from '../queue/values/json';
import { checkKeys } from '../queue/values/known-keys';
import { parse } from '../queue/values/schema';
import { summarizeThrown } from '../queue/values/thrown';
import type { CalledStep, TestContext } from './context-types';

type Target = ChildChannel<unknown, unknown>;

/** The context whose step is at work. */
const working = new AsyncLocalStorage<TestContext>();

export function immediateSteps(context: () => TestContext, answers: Record<string, unknown>): Steps {
  const names = new Set<string>();
  const isAnswered = (name: string): boolean => Object.hasOwn(answers, name);

  function begin(name: string, kind: StepKind): CalledStep {
    if (typeof name !== 'string') throw wrong("a step's name must be a string, and comes first");
    const step = `the step ${JSON.stringify(name)}`;
    if (working.getStore() === context()) throw new PermanentError(`${step} is called inside another step`);
    if (names.has(name)) throw new PermanentError(`${step} is called twice`);
    const called = { name, kind };
    names.add(name);
    context().steps.push(called);
    return called;
  }

  function sendTo(called: CalledStep, channel: Target, messages: readonly unknown[]): unknown[] {
    called.channel = typeof channel === 'string' ? channel : channel.name;
    called.messages = messages.map((each) => JSON.parse(toJson(each, 'INVALID_MESSAGE', 'the message')));
    return called.messages;
  }

  /** Each as Rust gives it: an array of its result, or its error as a string. */
  async function endsOf(name: string, messages: unknown[], isMap: boolean): Promise<unknown[]> {
    const given = answers[name];
    const isList = isMap && typeof given !== 'function' && !isError(given);
    if (messages.length > 0 && !isAnswered(name)) throw unanswered(name);
    if (isList && messages.length > 0 && !(Array.isArray(given) && given.length === messages.length)) {
      const problem = `must be a function, or an array of ${messages.length}`;
      throw new QueueError('INVALID_OPTION', `the answer for the step ${JSON.stringify(name)} ${problem}`);
    }
    const ends: unknown[] = [];
    for (const [index, message] of messages.entries()) {
      const result = valueOf(isList ? (given as unknown[])[index] : given, message, index).then(asStored);
      ends.push(await result.then((value) => [value], summarizeThrown));
    }
    return ends;
  }

  const steps = {
    async run(name: string, work: (context: StepContext) => unknown, options?: StepOptions) {
      checkWork(work);
      checkKeys(options, ['maxRetries', 'backoff', 'timeout'], 'the options of run');
      begin(name, 'run');
      const { key, signal } = context();
      for (let retried = 0; ; retried++) {
        const tried = { key: `${key}:${name}`, signal, retried };
        let isDone = false;
        try {
          const result = await working.run(
            context(),
            valueOf,
            isAnswered(name) ? answers[name] : work,
            tried,
          );
          isDone = true;
          return asStored(result);
        } catch (thrown) {
          if (asRetryLater(thrown)) throw thrown;
          const isFinal = isDone || isPermanentError(thrown);
          if (isFinal || !(retried < (options?.maxRetries ?? 0))) throw failure(name, thrown, isFinal);
        }
      }
    },

    async sleep(name: string, time: number | Date) {
      if (!Number.isFinite(types.isDate(time) ? time.getTime() : time))
        throw wrong('step.sleep takes a name, and a number of milliseconds or a Date');
      begin(name, 'sleep').time = time;
      await valueOf(isAnswered(name) ? answers[name] : undefined).catch(failAs(name));
    },

    async waitFor(name: string, options?: WaitOptions) {
      checkWaitOptions(options);
      begin(name, 'waitFor');
      const { event = name, timeout, schema } = options ?? {};
      if (!isAnswered(name)) {
        if (typeof timeout !== 'number') throw unanswered(name);
        const late = `no notification of ${JSON.stringify(event)} has come in time`;
        throw failure(name, new QueueError('TIMEOUT', late));
      }
      const checked = async (value: unknown): Promise<unknown> =>
        schema ? asStored((await parse(schema, value)).value) : value;
      return valueOf(answers[name]).then(asStored).then(checked).catch(failAs(name));
    },

    async call(name: string, channel: Target, message: unknown) {
      const messages = sendTo(begin(name, 'call'), channel, [message]);
      return resultsOfChildren(name, await endsOf(name, messages, false))[0];
    },

    async map(name: string, channel: Target, messages: readonly unknown[], options?: { settled?: boolean }) {
      checkMapOptions(options);
      const ends = await endsOf(name, sendTo(begin(name, 'map'), channel, messages), true);
      return (options?.settled ? settledChildren : resultsOfChildren)(name, ends);
    },

    async publish(name: string, channel: Target, message: unknown) {
      const [sent] = sendTo(begin(name, 'publish'), channel, [message]);
      const answer = isAnswered(name) ? answers[name] : { id: `${context().key}:${name}` };
      return valueOf(answer, sent).catch(failAs(name));
    },
  };
  return Object.fromEntries(Object.entries(steps).map(([kind, step]) => [kind, handled(step)])) as never;
}

/** A step that lost a race, or is awaited later, must not end the process. */
function handled(step: (...given: never[]) => Promise<unknown>): typeof step {
  return (...given) => {
    const ended = step(...given);
    ended.catch(() => {});
    return ended;
  };
}

async function valueOf(answer: unknown, ...given: unknown[]): Promise<unknown> {
  if (isError(answer)) throw answer;
  return typeof answer === 'function' ? answer(...given) : answer;
}

/** Under Jest, Node's own errors are no instances of the test's `Error`. */
function isError(value: unknown): boolean {
  return value instanceof Error || types.isNativeError(value);
}

function asStored(value: unknown): unknown {
  return value === undefined ? value : JSON.parse(toJson(value, 'INVALID_RESULT', "the step's result"));
}

function failure(name: string, thrown: unknown, isPermanent = isPermanentError(thrown)): Error {
  return decodeFailure(name, encodeFailure(thrown, isPermanent)[0], false);
}

function failAs(name: string): (thrown: unknown) => Promise<never> {
  return (thrown) => Promise.reject(failure(name, thrown));
}

function unanswered(name: string): QueueError {
  const step = JSON.stringify(name);
  return new QueueError(
    'INVALID_OPTION',
    `the step ${step} has no answer: give it one with testContext({ answers: { ${step}: … } })`,
  );
}
