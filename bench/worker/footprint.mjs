import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { inParallel, messagesOf, SMALL } from '../harness/messages.mjs';
import { cpuMs, residentMb } from './meters.mjs';
import { queue } from './queue.mjs';

const IN_FLIGHT = 500;
const LONGEST_BACKLOG = 20_000;
const WEIGHINGS = 1000;

/**
 * Publishes and consumes at once, and resolves to the memory in use at even steps of the way.
 *
 * @param {{ channel: string, count: number }} work
 */
export async function soak({ channel, count }) {
  const message = messagesOf(SMALL);
  const step = Math.ceil(count / WEIGHINGS);
  /** @type {number[]} */
  const weights = [];
  let handled = 0;
  // A record of each message would itself grow, so a sum of their numbers checks them.
  let checksum = 0;
  /** @type {import('../types.js').Handler} */
  const handler = async ({ n }) => {
    checksum += n;
    if (++handled % step === 0) weights.push(residentMb());
  };

  (await queue().consumer(channel, { concurrency: 10, handler }))();
  const producer = await queue().producer(channel);
  await inParallel(count, IN_FLIGHT, async (n) => {
    while (n - handled > LONGEST_BACKLOG) await sleep(10);
    await producer.publish(message(n));
  });
  while (handled < count) await sleep(1);
  assert.equal(checksum, (count * (count - 1)) / 2, 'the sum of the numbers handled');
  return weights;
}

/** @param {{ channels: string[] }} work */
export async function subscribe({ channels }) {
  for (const channel of channels)
    (await queue().consumer(channel, { concurrency: 1, handler: async () => {} }))();
}

export function usage() {
  const threads = process.platform === 'linux' ? readdirSync('/proc/self/task').length : NaN;
  return { cpuMs: cpuMs(), residentMb: residentMb(), threads };
}
