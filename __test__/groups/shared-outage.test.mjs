// A channel on a healthy shard, while that of its limit stalls.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { monitorLines } from '../support/monitor.mjs';
import { connectQueue } from '../support/queue.mjs';
import { keyOf } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { startCluster } from '../support/topology.mjs';
import { gate, until } from '../support/wait.mjs';
import { QUICK } from './shared-support.mjs';

/** Starts one message, stalls the limit's shard while it is asked for another, and then ends the first with `outcome`. */
async function endDuringStall(t, outcome) {
  const cluster = await startCluster();
  for (const node of cluster.nodes) await node.call('CONFIG', 'SET', 'cluster-node-timeout', '600000');
  const queue = await connectQueue(t, { url: cluster.url });
  const [limit, far] = [queue.limit('provider'), await cluster.primary('provider')];
  t.after(() => cluster.dispose());
  const name = (await cluster.primary('invoices')) === far ? 'news' : 'invoices';
  const [channel, near, held] = [queue.channel(name), await cluster.primary(name), gate()];
  await limit.configure({ rate: QUICK });
  await channel.configure({ limit: limit.name });
  await channel.publish('first', { group: 'a' });
  const process = (message) => message === 'first' && held.opened.then(outcome);
  const starts = recordStarts([channel], { concurrency: 2, process });
  await untilAttempts(starts, 1);

  const lines = await monitorLines(t, `redis://127.0.0.1:${near.port}`);
  far.freeze();
  try {
    await channel.publish('second', { group: 'b' });
    // After its trial, the consumer asks the limit.
    const isTried = () => {
      const published = lines.findIndex((line) => line.includes('second'));
      return published >= 0 && lines.slice(published).some((line) => line.includes('trial_count'));
    };
    await until(isTried, 'a trial');
    held.open();
    const isStored = async () => (await near.call('HLEN', keyOf(name, 'queue-active'))) === 0;
    // It must not take until the request to the limit is given up.
    await until(isStored, 'the outcome is stored', { timeout: 8000 });
    assert.deepEqual(starts, ['first']);
  } finally {
    far.thaw();
  }
  return { limit, starts };
}

it('a success is stored while the shard of the limit stalls', async (t) => {
  const { starts } = await endDuringStall(t, () => {});
  await untilAttempts(starts, 2);
});

it('a message is delayed while the shard of the limit stalls, and the limit rests once that is back', async (t) => {
  const { limit } = await endDuringStall(t, () => Promise.reject(new RetryLater(HOUR, { scope: 'limit' })));
  const thawed = Date.now();
  const rest = await until(async () => (await limit.stats()).rest, 'the rest');
  assert.ok(rest.until > thawed + HOUR / 2 && rest.until < thawed + HOUR, 'it counts from the RetryLater');
});
