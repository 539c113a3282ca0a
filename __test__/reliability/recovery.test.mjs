import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names, range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { addEntry, GROUP, groupConsumers, keyOf } from '../support/redis.mjs';
import { CHANNEL, LEASE, leasesPass, scenario, STEADY_LEASE } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

/** More than two scripts take, and more than one page of the pending list. */
const MANY = 600;

/** A worker takes this many messages and is killed. */
async function orphan({ worker }, count, options) {
  const victim = await worker({ concurrency: count, act: 'hold', ...options });
  await victim.started(count);
  await victim.kill();
}

async function hasLeaseRecord({ send }, name) {
  return (await send('HVALS', keyOf(CHANNEL, 'leases'))).some((leaseRecord) => leaseRecord.includes(name));
}

describe('recovery:', { concurrency: true }, () => {
  describe('a restart with the same instanceId', () => {
    it('runs its expired entries before new ones', async (t) => {
      const stage = await scenario(t);
      await stage.publish(names(MANY, 'own'));
      await orphan(stage, MANY, { instanceId: 0 });
      await stage.publish(names(5, 'new'));
      const hasExpired = async () => (await stage.held()).every(({ idleMs }) => idleMs > LEASE);
      await until(hasExpired, 'the lease expires', { interval: 250 });

      const attempts = record(await stage.queue({ instanceId: 0, lease: LEASE }), CHANNEL);

      await stage.emptied();
      assert.deepEqual(namesOf(attempts), [...names(MANY, 'own'), ...names(5, 'new')]);
    });

    it('runs its entries once they expire, when it is back within the lease', async (t) => {
      const stage = await scenario(t);
      await stage.publish(names(3));
      await orphan(stage, 3, { instanceId: 0 });

      const attempts = record(await stage.queue({ instanceId: 0 }), CHANNEL);

      await stage.emptied();
      assert.deepEqual(namesOf(attempts), names(3));
    });
  });

  describe('recovery at scale', () => {
    it('finds each orphan in the long list of one consumer', async (t) => {
      const { publish, abandon, queue, emptied } = await scenario(t);
      await publish(names(2 * MANY));
      await abandon('gone', 2 * MANY);

      const attempts = record(await queue({ foreignLease: LEASE }), CHANNEL, { concurrency: 10 });

      await emptied();
      assertSameMembers(namesOf(attempts), names(2 * MANY));
    });

    it('finds the orphans of 300 consumers', async (t) => {
      const { publish, abandon, queue, emptied } = await scenario(t);
      await publish(names(600));
      await Promise.all(range(300).map((index) => abandon(`gone ${index}`, 2)));

      const attempts = record(await queue({ foreignLease: LEASE }), CHANNEL, { concurrency: 10 });

      await emptied();
      assertSameMembers(namesOf(attempts), names(600));
    });

    for (const [owner, instanceId] of Object.entries({ 'another name': 'dead', 'the same name': 'live' })) {
      it(`finds an orphan under ${owner} behind a long list of live entries`, async (t) => {
        const stage = await scenario(t);
        await stage.publish([...names(MANY), 'orphan']);
        const live = await stage.worker({
          concurrency: MANY,
          act: 'hold',
          instanceId: 'live',
          lease: STEADY_LEASE,
        });
        await live.started(MANY);
        await orphan(stage, 1, { instanceId, lease: STEADY_LEASE });

        const attempts = record(await stage.queue(), CHANNEL, { concurrency: 10 });

        await untilAttempts(attempts, 1);
        assert.deepEqual(namesOf(attempts), ['orphan']);
      });
    }

    it('clears entries that were trimmed, deleted or malformed, and runs the rest', async (t) => {
      const { redis, publish, abandon, send, queue, emptied, operator } = await scenario(t);
      await publish(names(MANY, 'trimmed'));
      const [deleted] = await publish(['deleted', 'first']);
      await addEntry(redis.client, CHANNEL, { content: '{broken' });
      await publish(['last']);
      await abandon('gone', 2 * MANY);
      await send('XTRIM', CHANNEL, 'MAXLEN', 4);
      await send('XDEL', CHANNEL, deleted);

      // A claim takes as many entries as there are free slots, also of those that turn out to be gone.
      const attempts = record(await queue({ foreignLease: LEASE }), CHANNEL, { concurrency: 10 });

      await emptied();
      assert.deepEqual(namesOf(attempts), ['first', 'last']);
      assert.deepEqual(
        (await operator.deadLetters(CHANNEL)).map(({ reason, content }) => [reason, content]),
        [['malformed', '{broken']],
      );
    });

    it('finds the orphan of a consumer whose name is not text', async (t) => {
      const { redis, publish, send, queue, emptied } = await scenario(t);
      await publish(['orphan']);
      await send('XGROUP', 'CREATE', CHANNEL, GROUP, 0);
      const name = Buffer.from([0xff, 0x00, 0xfe]);
      await redis.client.sendCommand(['XREADGROUP', 'GROUP', GROUP, name, 'STREAMS', CHANNEL, '>']);

      const attempts = record(await queue({ foreignLease: LEASE }), CHANNEL);

      await emptied();
      assert.deepEqual(namesOf(attempts), ['orphan']);
    });
  });

  describe('a dead consumer', () => {
    it('stays while it holds entries, and is removed with its lease record once they are recovered', async (t) => {
      const stage = await scenario(t);
      const consumerNames = async () =>
        (await groupConsumers(stage.redis.client, CHANNEL)).map(({ name }) => name);
      await stage.publish(names(3));
      await orphan(stage, 3, { instanceId: 'dead' });
      let idle = false;
      const attempts = record(await stage.queue(), CHANNEL, { idle: () => idle });

      await leasesPass(3);
      assert.equal((await stage.held()).length, 3);
      idle = true;

      await stage.emptied();
      assertSameMembers(namesOf(attempts), names(3));
      await until(async () => !(await consumerNames()).includes('dead'), 'the consumer is removed');
      const hasRecord = () => hasLeaseRecord(stage, 'dead');
      await until(async () => !(await hasRecord()), 'its lease record is removed');
    });

    it('that was only frozen is known by its lease again after it wakes', async (t) => {
      const stage = await scenario(t);
      const sleeper = await stage.worker({ instanceId: 'sleeper', act: 'hold' });
      const hasRecord = () => hasLeaseRecord(stage, 'sleeper');
      await until(hasRecord, 'the lease is recorded');
      sleeper.freeze();
      let idle = false;
      const attempts = record(await stage.queue(), CHANNEL, { idle: () => idle });
      await until(async () => !(await hasRecord()), 'the lease record is removed');

      sleeper.thaw();
      await stage.publish(['job']);
      await sleeper.started(1);
      await until(hasRecord, 'the lease is recorded again');
      await sleeper.kill();
      idle = true;

      await stage.emptied();
      assert.deepEqual(namesOf(attempts), ['job']);
    });
  });

  describe('a consumer that renews nothing', () => {
    it('raises one warning after a minute, and loses the entry after foreignLease', async (t) => {
      const { publish, abandon, send, queue, emptied } = await scenario(t);
      const [id] = await publish(['long']);
      await abandon('original', 1);
      const age = (idleMs) => send('XCLAIM', CHANNEL, GROUP, 'original', 0, id, 'IDLE', idleMs, 'JUSTID');
      await age(61_000);
      const ours = await queue({ lease: LEASE });
      const attempts = record(ours, CHANNEL);

      await until(() => logged(ours.logs, 'warn', /original/).length > 0, 'a warning names the consumer');
      await leasesPass(1.5);
      assert.deepEqual([logged(ours.logs, 'warn', /original/).length, attempts.length], [1, 0]);

      await age(3_600_001);
      await emptied();
      assert.deepEqual(namesOf(attempts), ['long']);
    });
  });
});
