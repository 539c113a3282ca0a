import assert from 'node:assert/strict';
import { gate } from '../harness/gate.mjs';
import { now } from '../harness/numbers.mjs';
import { queue, typed } from './queue.mjs';
import { startMeasuring } from './throughput.mjs';

/**
 * The clock starts after `warmUp` messages of the same backlog, since BullMQ starts new children for each worker.
 *
 * @param {{ channel: string, warmUp: number, count: number, concurrency: number }} work
 */
export async function drainIsolated({ channel, warmUp, count, concurrency }) {
  const seen = new Uint8Array(warmUp + count);
  let ended = 0;
  const { open: finish, opened: finished } = gate();
  const start = await queue().isolatedConsumer?.(channel, {
    concurrency,
    module: new URL('handlers/empty.mjs', import.meta.url),
    handled({ n }) {
      seen[n]++;
      if (++ended === warmUp) startMeasuring();
      if (ended === seen.length) finish();
    },
  });
  assert(start, 'this queue has no isolated handlers');
  start();
  await finished;
  assert(
    seen.every((times) => times === 1),
    'each message is handled once',
  );
}

/**
 * Resolves to how long after its deadline each spinning child had gone.
 *
 * @param {{ channel: string, count: number, deadline: number, grace: number }} work
 */
export async function timeKills({ channel: name, count, deadline, grace }) {
  const channel = typed(name);
  const spin = queue().isolated?.(new URL('handlers/spin.mjs', import.meta.url), { grace });
  assert(spin);
  /** @type {{ pid: number, isThere: boolean, ms: number }[]} */
  const kills = [];
  await channel.configure({ deadline });
  channel.subscribe({
    async process(message, context) {
      let [pid, dueAt] = [NaN, NaN];
      // The deadline does not count a new child's start-up.
      const progress = (/** @type {unknown} */ value) =>
        void ([pid, dueAt] = [Number(value), now() + deadline]);
      await spin(message, { ...context, progress }).catch(() => {});
      kills.push({ pid, isThere: exists(pid), ms: now() - dueAt });
    },
  });
  for (let n = 0; n < count; n++) await channel.publish({ n, text: '' });
  await channel.settled();
  assert.equal(
    kills.filter(({ pid, isThere }) => pid > 0 && !isThere).length,
    count,
    'spins that were killed',
  );
  return kills.map(({ ms }) => ms);
}

/** @param {number} pid */
function exists(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
