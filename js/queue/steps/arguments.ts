// The checks that the steps of a real context and those of `testContext` have in common.
import { QueueError } from '../errors';
import { checkKeys } from '../values/known-keys';

export function checkWork(work: unknown): void {
  if (typeof work !== 'function') throw wrong('step.run takes a name and a function');
}

export function checkWaitOptions(options: unknown): void {
  checkKeys(options, ['event', 'timeout', 'schema'], 'the options of waitFor');
}

export function checkMapOptions(options: unknown): void {
  checkKeys(options, ['concurrency', 'options', 'settled'], 'the options of map');
}

export function wrong(message: string): QueueError {
  return new QueueError('INVALID_ARGUMENT', message);
}
