import assert from 'node:assert/strict';
import { CONTENDERS } from '../contenders/index.mjs';

/** @type {import('../types.js').Queue | undefined} */
let current;

/**
 * Connects a queue, which the calls that follow use. One that was opened before stays connected.
 *
 * @param {import('../types.js').QueueSettings & { contender: string }} settings
 */
export async function open(settings) {
  current = await CONTENDERS[settings.contender].open(settings);
}

export function queue() {
  assert(current, 'no queue is open');
  return current;
}

/** @param {string} name */
export const typed = (name) => queue().channel?.(name) ?? assert.fail('this queue has no typed channel');
