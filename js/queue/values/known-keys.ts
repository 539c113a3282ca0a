import { QueueError } from '../errors';
import { loadNative } from '../native/load';

/** Refuses anything but nothing, or an object whose keys are all `known`. `what` names it in the error. */
export function checkKeys(given: unknown, known: string[], what: string): void {
  if (given === undefined || given === null) return;
  if (Object.prototype.toString.call(given) !== '[object Object]') {
    throw new QueueError('INVALID_OPTION', `${what} must be an object with the keys ${known.join(', ')}`);
  }
  for (const key in given) {
    if (!known.includes(key)) throw new QueueError('INVALID_OPTION', loadNative().unknownOption(key, known));
  }
}
