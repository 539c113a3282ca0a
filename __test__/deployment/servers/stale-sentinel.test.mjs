import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { disposeAfter } from '../../support/cleanup.mjs';
import { range } from '../../support/lists.mjs';
import { logged } from '../../support/logs.mjs';
import { connectQueue } from '../../support/queue.mjs';
import { MASTER_NAME, NEVER, startSentinel } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';

/** Longer than two of the adapter's looks at its Sentinel. Only for showing that it does not move. */
const twoLooksPass = () => sleep(2500);

/** Two Sentinels that cannot reach each other, each with a primary that believes in itself. */
async function splitBrain(t, { hasFailedOver = false } = {}) {
  const side = async (replicas) => {
    const topology = disposeAfter(t, await startSentinel({ replicas, sentinels: 1, failureTimeout: NEVER }));
    const primary = replicas > 0 ? await topology.switchOver() : topology.nodes[0];
    return { sentinel: topology.sentinels[0], primary };
  };
  const [current, stale] = await Promise.all([side(hasFailedOver ? 1 : 0), side(0)]);
  return { current, stale };
}

const urlOf = (sides, login = '') =>
  `redis+sentinel://${login}${sides.map(({ sentinel }) => sentinel.address).join(',')}/${MASTER_NAME}`;

async function assertPublishesReachOnly(queue, current, stale) {
  const before = await current.primary.call('XLEN', 'mail');
  for (const number of range(12)) await queue.publish('mail', number);
  const stored = [await current.primary.call('XLEN', 'mail'), await stale.primary.call('XLEN', 'mail')];
  assert.deepEqual(stored, [before + 12, 0]);
}

/** Publishes through a fault of the primary that lasts until `cure`. */
async function publishThrough(queue, cure) {
  const published = queue.publish('mail', 'during');
  await until(() => logged(queue.logs, 'warn', /outage began/).length > 0, 'the fault is noticed');
  await twoLooksPass();
  await cure();
  await published;
}

describe('with a Sentinel whose view is stale, the adapter', { concurrency: true }, () => {
  test('stays with a primary that is out of memory', async (t) => {
    const { current, stale } = await splitBrain(t);
    const queue = await connectQueue(t, { url: urlOf([current, stale]) });

    await current.primary.call('CONFIG', 'SET', 'maxmemory', 1);
    await publishThrough(queue, () => current.primary.call('CONFIG', 'SET', 'maxmemory', 0));

    await assertPublishesReachOnly(queue, current, stale);
  });

  test('waits for a primary that restarts', async (t) => {
    const { current, stale } = await splitBrain(t);
    const queue = await connectQueue(t, { url: urlOf([current, stale]) });

    await current.primary.kill();
    await publishThrough(queue, () => current.primary.restart());

    await assertPublishesReachOnly(queue, current, stale);
  });

  test('dials its own Sentinel again when that connection is closed', async (t) => {
    const { current, stale } = await splitBrain(t);
    const queue = await connectQueue(t, { url: urlOf([current, stale]) });

    await current.sentinel.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await twoLooksPass();

    await assertPublishesReachOnly(queue, current, stale);
  });

  test('does not go back behind a failover when its own Sentinel dies', async (t) => {
    const { current, stale } = await splitBrain(t, { hasFailedOver: true });
    const queue = await connectQueue(t, { url: urlOf([current, stale]) });

    await current.sentinel.kill();
    await twoLooksPass();

    await assertPublishesReachOnly(queue, current, stale);
  });

  test('leaves that Sentinel for one that knows of a failover, once its primary is gone', async (t) => {
    const { current, stale } = await splitBrain(t, { hasFailedOver: true });
    const queue = await connectQueue(t, { url: urlOf([stale, current]) });

    await stale.primary.kill();
    await queue.publish('mail', 'after');

    assert.equal(await current.primary.call('XLEN', 'mail'), 1);
  });

  for (const [user, rules] of [
    ['who may ask for ROLE', ['+@all']],
    ['who may not ask for ROLE', ['+@all', '-role']],
  ]) {
    test(`reads nothing from a replica that it names, as a user ${user}`, async (t) => {
      const { current, stale } = await splitBrain(t);
      for (const { primary } of [current, stale]) {
        await primary.call('ACL', 'SETUSER', 'queue', 'on', '>secret', '~*', ...rules);
      }
      // It follows a node that never sends it data, so what it answers is out of date.
      await stale.primary.call('REPLICAOF', '127.0.0.1', stale.sentinel.port);
      await current.primary.call('XADD', 'mail', '*', 'content', '1');

      const queue = await connectQueue(t, { url: urlOf([stale, current], 'queue:secret@') });

      assert.equal((await queue.stats('mail')).waiting, 1);
      await assertPublishesReachOnly(queue, current, stale);
    });
  }
});
