import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { gate } from '../harness/gate.mjs';
import { inParallel, messagesOf, publishInBatches } from '../harness/messages.mjs';
import { now } from '../harness/numbers.mjs';
import { startMeters } from './meters.mjs';
import { queue } from './queue.mjs';

/** @import { Handler, Spread } from '../types.js' */

/** @type {ReturnType<typeof startMeters> | undefined} */
let readMeters;
/** How often each message has been handled. */
let attempts = new Uint8Array();
/** @type {(() => void) | undefined} */
let startSharing;

/**
 * Resolves when the last handler is called, which is before its acknowledgement.
 *
 * @param {object} work
 * @param {string} work.channel
 * @param {number} work.count
 * @param {number} work.calls The handler calls to wait for: `count` and the retries.
 * @param {number} work.concurrency
 * @param {number} [work.failEvery] The first attempt at every so many messages fails.
 * @param {boolean} [work.readsSignal]
 * @param {Spread} [work.spread]
 */
export async function drain({ channel, count, calls, concurrency, failEvery, readsSignal, spread }) {
  const seen = (attempts = new Uint8Array(count));
  const groups = spread?.groups ?? Infinity;
  let [left, overtakers] = [calls, 0];
  const { open: finish, opened: finished } = gate();

  /** @type {Handler} */
  const handler = async ({ n }, context) => {
    seen[n]++;
    if (n >= groups && !seen[n - groups]) overtakers++;
    if (--left === 0) finish();
    if (readsSignal && context?.signal?.aborted) throw new Error('aborted');
    if (failEvery && n % failEvery === 0 && seen[n] === 1) throw new Error('a planned failure');
  };
  const start = await queue().consumer(channel, { concurrency, handler, readsSignal });
  startMeasuring();
  start();
  await finished;
  assert.equal(overtakers, 0, 'messages that ran before an earlier one of their group');
}

/**
 * Resolves to the time of the last confirmation.
 *
 * @param {object} work
 * @param {[channel: string, count: number][]} work.shares Published one after another.
 * @param {number} work.bytes
 * @param {number} work.inFlight
 * @param {number} [work.batch] Messages in each bulk call.
 * @param {Spread} [work.spread]
 */
export async function publish({ shares, bytes, inFlight, batch, spread }) {
  const message = messagesOf(bytes);
  const producers = await Promise.all(shares.map(([channel]) => queue().producer(channel)));
  startMeasuring();
  for (const [index, [, count]] of shares.entries()) {
    const producer = producers[index];
    if (batch) await publishInBatches(producer, { count, bytes, batch, inFlight }, spread);
    else await inParallel(count, inFlight, (n) => producer.publish(message(n), spread));
  }
  return now();
}

/**
 * Prepares to work on a channel beside other processes.
 *
 * @param {{ channel: string, concurrency: number, durations: number[] }} work Each message's time to run.
 */
export async function prepareToShare({ channel, concurrency, durations }) {
  const seen = (attempts = new Uint8Array(durations.length));
  /** @type {Handler} */
  const handler = async ({ n }) => {
    seen[n]++;
    if (durations[n] > 0) await sleep(durations[n]);
  };
  startSharing = await queue().consumer(channel, { concurrency, handler });
}

/**
 * Runs the backlogs of many channels at once, and resolves to the time that it took.
 *
 * @param {{ channels: string[], each: number, handlerMs: number }} work
 */
export async function compute({ channels, each, handlerMs }) {
  let left = channels.length * each;
  const { open: finish, opened: finished } = gate();
  const handler = async () => {
    for (const end = now() + handlerMs; now() < end;);
    if (--left === 0) finish();
  };
  const starts = await Promise.all(
    channels.map((channel) => queue().consumer(channel, { concurrency: 1, handler })),
  );
  startMeasuring();
  const startedAt = now();
  for (const start of starts) start();
  await finished;
  return now() - startedAt;
}

export function share() {
  assert(startSharing, 'no channel is prepared');
  startSharing();
}

export function startMeasuring() {
  readMeters = startMeters();
}

export function meters() {
  assert(readMeters, 'nothing is being measured');
  return readMeters();
}

export const attemptCounts = () => attempts;
