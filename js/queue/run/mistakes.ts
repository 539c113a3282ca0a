// Uses that are accepted, yet can not do what their author meant. A check that does not throw gives the mistake with its
// remedy, or undefined; its caller decides whether to warn or to refuse.
import { types } from 'node:util';

export const SECOND_SUBSCRIBE =
  'a second subscribe is ignored, since a channel has one handler: unsubscribe first, or use another channel';

const GENERATOR = 'process is a generator, so its body never runs: remove the * to make it a function';

const ASYNC_IDLE =
  'idle returned a promise, which counts as true whatever it resolves to: return a boolean, without async';

/** What shows before anything runs. The host's interface only warns of an async `idle`, once it is asked. */
export function eventMistake(
  { process, idle }: { process: unknown; idle?: unknown },
  isStrict: boolean,
): string | undefined {
  if (types.isGeneratorFunction(process)) return GENERATOR;
  return isStrict && types.isAsyncFunction(idle) ? 'idle is async, but it must return a boolean' : undefined;
}

/** A generator that is bound or wrapped shows only in what it returns. */
export function checkResult(result: unknown): void {
  if (typeof result === 'object' && types.isGeneratorObject(result)) throw new TypeError(GENERATOR);
}

export function idleMistake(answer: unknown): string | undefined {
  return isThenable(answer) ? ASYNC_IDLE : undefined;
}

function isThenable(value: unknown): boolean {
  return typeof (value as PromiseLike<unknown> | null | undefined)?.then === 'function';
}
