// A handler that blocks the event loop for good must freeze one process, and not each in turn.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { CHANNEL, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

/** A process that is blocked past its deadline, and for longer than a lease since, beside one that is well. */
async function blockedPastDeadline(t, options) {
  const stage = await scenario(t);
  const [id] = await stage.publish(['spins'], { maxRetries: 3 });
  const blocked = await stage.worker({
    instanceId: 'blocked',
    act: 'block',
    deadline: 200,
    lease: 2000,
    ...options,
  });
  await blocked.started(1);
  const other = await stage.worker({ instanceId: 'other' });
  const isHeldLong = async () => (await stage.operator.pending(CHANNEL))[0]?.heldMs > 5000;
  await until(async () => other.starts.length > 0 || (await isHeldLong()), 'two leases pass', {
    interval: 100,
  });
  assert.deepEqual(other.starts, []);
  return { ...stage, id, blocked, other };
}

const blockedNames = async (operator) =>
  (await operator.stats(CHANNEL)).consumers.filter(({ blocked }) => blocked).map(({ name }) => name);

describe('an attempt that passes its deadline while its event loop is blocked', { concurrency: true }, () => {
  it('is retried only once its process answers, which shows as blocked until then', async (t) => {
    const { operator, blocked, other } = await blockedPastDeadline(t);
    assert.deepEqual(await blockedNames(operator), ['blocked']);
    assert.equal((await operator.overview([CHANNEL]))[0].states[0], 'blocked');
    assert.equal((await operator.pending(CHANNEL))[0].hung, true);

    // The second is for the retry, which either process may get.
    blocked.unblock();
    blocked.unblock();

    const retry = await until(() => blocked.starts[1] ?? other.starts[0], 'the retry');
    assert.equal(retry.retried, 1);
    await until(async () => (await blockedNames(operator)).length === 0, 'no process shows as blocked');
  });

  it('stays though maxStall came before it, and runs elsewhere once its process has died', async (t) => {
    const { blocked, other, id } = await blockedPastDeadline(t, { maxStall: 100, deadline: 4500 });
    await blocked.kill();
    assert.equal((await other.started(1))[0].messageId, id);
  });

  it('can be cancelled', async (t) => {
    const { operator, other, id, emptied } = await blockedPastDeadline(t);
    await operator.channel(CHANNEL).cancel(id);
    await emptied();
    assert.deepEqual(other.starts, []);
  });
});
