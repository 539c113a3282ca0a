import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { ROOT } from '../harness/paths.mjs';
import { openAdapter } from './adapter.mjs';
import { openTyped } from './typed.mjs';

/** @typedef {{ root?: string, options?: import('../../js/index.js').AdapterOptions, typed?: { keep?: number, batchSize?: number } }} Variant */

const FILLER_MAX_LEN = 10_000_000;
const discard = () => {};

/**
 * @param {import('../types.js').QueueSettings} settings
 * @param {Variant} variant
 * @returns {Promise<import('../types.js').Queue>}
 */
export async function open({ url, filler, expectsFailures }, { root = ROOT, options, typed }) {
  /** @type {typeof import('../../js/index.js')} */
  const { RedisQueueAdapter, isolated } = createRequire(import.meta.url)(resolve(root));
  const adapter = new RedisQueueAdapter({
    url,
    ...options,
    ...(filler && { maxLen: FILLER_MAX_LEN }),
    ...(expectsFailures && { logger: { warn: discard, error: discard } }),
  });
  const queue = await (typed ? openTyped(adapter, typed, isolated) : openAdapter(adapter));
  return { ...queue, stats: (channel) => adapter.stats(channel) };
}
