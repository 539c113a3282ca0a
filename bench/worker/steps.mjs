// Work in steps, with children, and parked.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { gate } from '../harness/gate.mjs';
import { messagesOf, SMALL } from '../harness/messages.mjs';
import { now, range } from '../harness/numbers.mjs';
import { residentMb } from './meters.mjs';
import { queue, typed } from './queue.mjs';
import { startMeasuring } from './throughput.mjs';

const message = messagesOf(SMALL);
const LONG_WAIT_MS = 30 * 86_400_000;
const POLL_MS = 100;

/** @type {() => void} */
let check = () => assert.fail('there is no work to check');

/** Checks the latest work, once the clock has stopped. */
export const checkSteps = () => check();

/**
 * Resolves when the last handler is called, which is before its acknowledgement.
 *
 * @param {{ channel: string, count: number, concurrency: number, steps: number }} work
 */
export async function drainSteps({ channel, count, concurrency, steps }) {
  const ran = new Uint8Array(count);
  let [left, misplaced, stored] = [count, 0, 0];
  const { open: finish, opened: finished } = gate();
  check = () => {
    assert.equal(misplaced, 0, 'steps that ran twice or out of order');
    assert.equal(ran.filter((each) => each === steps).length, count, 'messages that ran every step');
    assert.equal(left, 0, 'handlers that did not end once');
    assert.equal(stored, steps, "the first message's stored steps");
  };

  const start = await queue().stepConsumer?.(channel, {
    count,
    concurrency,
    steps: range(steps).map((index) => `step-${index}`),
    async work({ n }, index) {
      if (ran[n]++ !== index) misplaced++;
    },
    async handler({ n }, countStored) {
      if (n === 0) stored = await countStored();
      if (--left === 0) finish();
    },
  });
  assert(start, 'this queue has no steps');
  startMeasuring();
  await Promise.all([start(), finished]);
}

/**
 * Resolves to the time from a parent's publish to its result.
 *
 * @param {{ channels: { parents: string, children: string }, count: number, concurrency: number }} work
 */
export async function timeMap({ channels, count, concurrency }) {
  const ran = new Uint8Array(count);
  const request = await queue().mapper?.(channels, {
    concurrency,
    children: () => range(count).map(message),
    async child({ n }) {
      ran[n]++;
      return n + 1;
    },
  });
  assert(request, 'this queue has no children');
  const startedAt = now();
  const result = await request();
  const took = now() - startedAt;
  check = () => {
    assert.equal(result, (count * (count + 1)) / 2, "the sum of the children's results");
    assert.equal(ran.filter((each) => each === 1).length, count, 'children that ran once');
  };
  return took;
}

// The ids of only a few parked messages, since a record of each would itself grow.
/** @type {string[]} */
const sampled = [];
let [runs, woken] = [0, 0];

/**
 * Parks a backlog, and resolves to the memory in use at the start and after each of `parts` even parts.
 *
 * @param {{ channel: string, count: number, concurrency: number, parts: number }} work
 */
export async function park({ channel, count, concurrency, parts }) {
  const weights = [residentMb()];
  const parked = typed(channel);
  parked.subscribe({
    concurrency,
    async process(_, { step, messageId }) {
      if (++runs <= count && runs >= (count * weights.length) / parts) {
        weights.push(residentMb());
        sampled.push(messageId);
      }
      await step.waitFor('go', { timeout: LONG_WAIT_MS });
      woken++;
    },
  });
  while ((await parked.stats()).parked < count) await sleep(POLL_MS);
  return weights;
}

/**
 * Checks that all stayed parked, and that a few of them can still be woken.
 *
 * @param {{ channel: string, count: number }} work
 */
export async function checkParked({ channel, count }) {
  const parked = typed(channel);
  assert.equal((await parked.stats()).parked, count, 'messages parked');
  assert.deepEqual({ runs, woken }, { runs: count, woken: 0 }, 'handlers that began, and that went on');
  for (const id of sampled) await parked.notify(id, 'go');
  while (woken < sampled.length) await sleep(POLL_MS);
}

/** @param {{ channel: string }} place */
export const countParked = async ({ channel }) => (await typed(channel).stats()).parked;
