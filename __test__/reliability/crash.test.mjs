import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names } from '../support/lists.mjs';
import { CHANNEL, ENDLESS_LEASE, LEASE, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

describe('a crashed instance', { concurrency: true }, () => {
  const endings = {
    'kill -9': (victim) => victim.kill(),
    'a signal that it does not handle': (victim) => victim.kill('SIGTERM'),
    'a freeze, with its connections left open': (victim) => victim.freeze(),
    'losing its network without a goodbye': (_, proxy) => proxy.stall(),
  };
  for (const [ending, end] of Object.entries(endings)) {
    it(`has its ten running messages run elsewhere after ${ending}`, async (t) => {
      const { proxy, worker, publish, queue, emptied } = await scenario(t);
      const link = await proxy();
      const messageIds = await publish(names(10));
      const victim = await worker({ url: link.url, concurrency: 10, act: 'hold' });
      await victim.started(10);
      const attempts = record(await queue(), CHANNEL, { concurrency: 10 });

      await end(victim, link);

      await emptied();
      assert.deepEqual(namesOf(attempts), names(10));
      assert.deepEqual(
        attempts.map(({ context }) => [context.messageId, context.deliveries, context.retried]),
        messageIds.map((messageId) => [messageId, 2, 0]),
      );
    });
  }

  it('is recovered by an instance that starts later and has one slot', async (t) => {
    const { worker, publish, queue, emptied } = await scenario(t);
    await publish(names(10));
    const victim = await worker({ concurrency: 10, act: 'hold' });
    await victim.started(10);
    await victim.kill();

    const attempts = record(await queue(), CHANNEL);

    await emptied();
    assert.deepEqual(namesOf(attempts), names(10));
  });

  it('is recovered by an instance that always has new work to do', async (t) => {
    const { worker, publish, queue } = await scenario(t);
    await publish(['orphan']);
    const victim = await worker({ act: 'hold' });
    await victim.started(1);
    await publish(names(20));
    await victim.kill();

    const busy = await queue();
    const attempts = record(busy, CHANNEL, {
      process: () => Promise.all([busy.publish(CHANNEL, { name: 'more' }), sleep(10)]),
    });

    await until(() => namesOf(attempts).includes('orphan'), 'the orphan runs');
    await busy.drain();
    assert.equal(namesOf(attempts).filter((name) => name === 'orphan').length, 1);
  });

  it('spends no retry, and keeps the count of those spent', async (t) => {
    const { worker, publish, queue } = await scenario(t);
    const [messageId] = await publish(['job'], { maxRetries: 1 });
    const victim = await worker({ act: 'hold' });
    await victim.started(1);
    await victim.fail('job');
    await victim.started(2);
    await victim.kill();

    const attempts = record(await queue(), CHANNEL);

    await untilAttempts(attempts, 1);
    const { context } = attempts[0];
    assert.deepEqual([context.messageId, context.retried, context.deliveries], [messageId, 1, 2]);
  });

  it('is judged by its own lease, not by that of the instance that looks', async (t) => {
    const { worker, publish, queue, held } = await scenario(t);
    await publish(['patient', 'hasty']);
    const patient = await worker({ act: 'hold', lease: ENDLESS_LEASE, instanceId: 'patient' });
    await patient.started(1);
    const hasty = await worker({ act: 'hold' });
    await hasty.started(1);
    await patient.kill();
    await hasty.kill();

    const attempts = record(await queue(), CHANNEL, { concurrency: 2 });

    await untilAttempts(attempts, 1);
    await until(async () => (await held()).length <= 1, 'the recovered message is acknowledged');
    assert.deepEqual(namesOf(attempts), ['hasty']);
    assert.equal((await held())[0].consumer, 'patient');
  });

  it('has each message taken by one of several survivors', async (t) => {
    const { worker, publish, queue, emptied } = await scenario(t);
    await publish(names(60));
    const victim = await worker({ concurrency: 0, act: 'hold' });
    await victim.started(60);
    const survivors = await Promise.all([queue(), queue(), queue(), queue()]);
    const attempts = survivors.map((survivor) => record(survivor, CHANNEL, { concurrency: 10 }));

    await victim.kill();

    await emptied();
    assertSameMembers(namesOf(attempts.flat()), names(60));
  });

  it('loses nothing in a storm of kills, and repeats only what the killed had begun', async (t) => {
    const kills = 4;
    const { worker, publish, emptied, operator } = await scenario(t);
    const hire = (lease) => worker({ lease, concurrency: 5, act: 'pause', maxDeliveries: kills + 1 });
    const living = await Promise.all([hire(LEASE), hire(LEASE)]);
    const killed = [];
    let published = 0;
    async function keepBacklog() {
      if ((await operator.stats(CHANNEL)).waiting >= 50) return;
      await publish(names(50, `from-${published}`));
      published += 50;
    }

    while (killed.length < kills) {
      const victim = living.shift();
      const enough = victim.starts.length + 20 + 7 * killed.length;
      const isAtWork = () => keepBacklog().then(() => victim.starts.length > enough);
      await until(isAtWork, 'the next victim is at work', { interval: 10 });
      await victim.kill();
      killed.push(victim);
      // The last two survive.
      living.push(await hire(killed.length > kills - 2 ? ENDLESS_LEASE : LEASE));
    }

    await emptied();
    await Promise.all(living.map((survivor) => survivor.kill()));
    const everyone = [...killed, ...living];
    const ended = new Set(everyone.flatMap((one) => one.eventsOf('end').map(({ name }) => name)));
    assert.equal(ended.size, published);
    assert.equal((await operator.stats(CHANNEL)).dead, 0);
    const bySurvivors = living.flatMap((survivor) => survivor.startedNames);
    assert.equal(new Set(bySurvivors).size, bySurvivors.length, 'a survivor repeated the work of a survivor');
    const starts = everyone.flatMap((one) => one.starts);
    const deliveries = new Set(starts.map((start) => `${start.name} ${start.deliveries}`));
    assert.equal(deliveries.size, starts.length, 'a repeat was not counted in `deliveries`');
  });
});
