import { ReferenceAdapter } from '../../__test__/support/reference.mjs';
import { openAdapter } from './adapter.mjs';

/** @param {import('../types.js').QueueSettings} settings */
export function open({ url }) {
  return openAdapter(new ReferenceAdapter({ url, instanceId: process.pid }));
}
