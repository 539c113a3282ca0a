import { QueueError } from '../errors';
import type { Steps } from '../types/steps';

export const STEP_METHODS = ['run', 'sleep', 'waitFor', 'call', 'map', 'publish'] as const;

/** The `context.step` of a handler that can have no steps. */
export function refusedSteps(why: string): Steps {
  const refuse = (): Promise<never> => Promise.reject(new QueueError('INVALID_ARGUMENT', why));
  return Object.fromEntries(STEP_METHODS.map((name) => [name, refuse])) as Record<keyof Steps, typeof refuse>;
}
