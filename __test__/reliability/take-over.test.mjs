import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { keyOf } from '../support/redis.mjs';
import {
  CHANNEL,
  leasesPass,
  renewed,
  scenario,
  STEADY_LEASE,
  takeOverPasses,
} from '../support/scenario.mjs';
import { gate, until } from '../support/wait.mjs';

/** The old owner of a message is cut off until a new owner runs it. */
async function takenOver(t, { publishOptions, newName = 'new', isolate }) {
  const stage = await scenario(t);
  const link = await stage.proxy();
  await stage.publish(['job'], publishOptions);
  const old = await stage.worker({ url: link.url, instanceId: 'old', act: 'hold' });
  await old.started(1);
  isolate(old, link);
  const { opened, open } = gate();
  const attempts = record(await stage.queue({ instanceId: newName }), CHANNEL, {
    concurrency: 5,
    process: () => opened,
  });
  await untilAttempts(attempts, 1);

  async function assertNewOwnerUndisturbed() {
    const { waiting, active, delayed, dead } = await stage.operator.stats(CHANNEL);
    assert.deepEqual({ waiting, active, delayed, dead }, { waiting: 0, active: 1, delayed: 0, dead: 0 });
    const [{ id, consumer, deliveries }] = await stage.held();
    assert.deepEqual([id, consumer, deliveries], [attempts[0].context.id, newName, 2]);
    assert.equal(attempts[0].context.signal.aborted, false);
    open();
    await stage.emptied();
    assert.deepEqual([attempts.length, old.starts.length], [1, 1]);
  }
  return { stage, link, old, open, attempts, assertNewOwnerUndisturbed };
}

describe('who owns a message:', { concurrency: true }, () => {
  describe('twins, two processes with one instanceId,', () => {
    it("leave each other's work alone, from start to close", async (t) => {
      const { publish, worker, queue, held, length } = await scenario(t);
      await publish(['first']);
      const elder = await worker({ instanceId: 0, act: 'hold' });
      await elder.started(1);
      const before = await held();

      const younger = await queue({ instanceId: 0 });
      const attempts = record(younger, CHANNEL, { concurrency: 5 });
      await publish(['second']);
      await untilAttempts(attempts, 1);
      await takeOverPasses(STEADY_LEASE);
      await younger.close();

      assert.deepEqual(namesOf(attempts), ['second']);
      assert.deepEqual(
        (await held()).map(({ id, deliveries }) => [id, deliveries]),
        [[before[0].id, 1]],
      );
      assert.equal(await length(), 1);
      assert.deepEqual(elder.eventsOf('abort'), []);
    });

    it('recover the work of the one that dies, and only that', async (t) => {
      const { publish, worker } = await scenario(t);
      await publish(['of the dead', 'of the living']);
      const dying = await worker({ instanceId: 0, act: 'hold' });
      await dying.started(1);
      const living = await worker({ instanceId: 0, act: 'hold', concurrency: 5, lease: STEADY_LEASE });
      await living.started(1);

      await dying.kill();

      await living.started(2);
      assert.deepEqual(living.startedNames, ['of the living', 'of the dead']);
    });

    it('do not lose the lease record when one of them closes', async (t) => {
      const { publish, worker, queue, send } = await scenario(t);
      const staying = await worker({ instanceId: 0, act: 'hold' });
      const leaving = await queue({ instanceId: 0 });
      record(leaving, CHANNEL, { idle: () => false });
      await until(
        async () => (await send('HLEN', keyOf(CHANNEL, 'leases'))) === 2,
        'both leases are recorded',
      );
      await leaving.close();
      await publish(['job']);
      await staying.started(1);

      await staying.kill();

      const attempts = record(await queue(), CHANNEL);
      await untilAttempts(attempts, 1);
      assert.equal(attempts[0].context.deliveries, 2);
    });
  });

  describe('a late outcome', () => {
    it('of a frozen process changes nothing, and its signal tells of the lost lease', async (t) => {
      const { old, assertNewOwnerUndisturbed } = await takenOver(t, {
        publishOptions: { maxRetries: 3 },
        isolate: (worker) => worker.freeze(),
      });

      old.thaw();
      assert.equal((await old.saw('abort')).reason, 'LEASE_LOST');
      await old.fail('job');
      await old.call('close');

      await assertNewOwnerUndisturbed();
    });

    // Here the handler fails before its process can know of the take-over, so only Redis can refuse the outcome.
    // A twin is the harder case: only the count of deliveries tells it from the old owner.
    for (const [outcome, owner, publishOptions] of [
      ['a retry', 'another instance', { maxRetries: 3 }],
      ['a retry', 'a twin', { maxRetries: 3 }],
      ['a retry with backoff', 'a twin', { maxRetries: 3, backoff: { type: 'fixed', delay: 60_000 } }],
      ['a dead letter', 'a twin', { maxRetries: 0 }],
    ]) {
      it(`is refused when it is ${outcome} and the new owner is ${owner}`, async (t) => {
        const { old, link, assertNewOwnerUndisturbed } = await takenOver(t, {
          publishOptions,
          newName: owner === 'a twin' ? 'old' : 'new',
          isolate: (_, proxy) => proxy.stall(),
        });

        await old.fail('job');
        link.restore();
        await old.call('close');

        await assertNewOwnerUndisturbed();
      });
    }

    it('is refused when it is a release', async (t) => {
      const { old, link, assertNewOwnerUndisturbed } = await takenOver(t, {
        isolate: (_, proxy) => proxy.stall(),
      });

      const closed = old.call('close', { timeout: 1 });
      await old.saw('abort');
      link.restore();
      await closed;

      await assertNewOwnerUndisturbed();
    });

    it('counts when it is a success, since the work is done', async (t) => {
      const { stage, old, link, attempts } = await takenOver(t, { isolate: (_, proxy) => proxy.stall() });

      await old.finish('job');
      link.restore();

      await stage.emptied();
      await until(() => attempts[0].context.signal.aborted, 'the new owner hears that the message is gone');
      assert.equal(attempts[0].context.signal.reason.code, 'LEASE_LOST');
    });

    it('is not needed when a frozen process wakes and nobody took its message', async (t) => {
      const { publish, worker, emptied, held } = await scenario(t);
      await publish(['job']);
      const sleeper = await worker({ act: 'hold', concurrency: 5 });
      await sleeper.started(1);

      sleeper.freeze();
      await leasesPass(2);
      sleeper.thaw();
      await renewed({ held });
      await leasesPass(1);
      await sleeper.finish('job');

      await emptied();
      assert.deepEqual([sleeper.startedNames, sleeper.eventsOf('abort')], [['job'], []]);
    });
  });
});
