import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { never, record, untilAttempts } from '../support/handlers.mjs';
import { GROUP } from '../support/redis.mjs';
import { CHANNEL, ENDLESS_LEASE, leasesPass, scenario } from '../support/scenario.mjs';
import { gate, until } from '../support/wait.mjs';

describe('a handler that never settles', { concurrency: true }, () => {
  it('shows in pending, held ever longer under a lease that is renewed', async (t) => {
    const { publish, queue, operator } = await scenario(t);
    const [messageId] = await publish(['hung']);
    record(await queue({ instanceId: 'holder' }), CHANNEL, { process: never });

    const hung = await until(
      async () => (await operator.pending(CHANNEL)).find(({ heldMs }) => heldMs > 2000),
      'a message has been held for two leases',
      { interval: 100 },
    );

    assert.deepEqual([hung.messageId, hung.consumer, hung.deliveries], [messageId, 'holder', 1]);
    assert.ok(hung.idleMs < hung.heldMs);
  });

  it('fails at the deadline, which frees its slot and spends a retry', async (t) => {
    const { publish, queue, deadLetters } = await scenario(t);
    await publish(['hung'], { maxRetries: 1 });
    const attempts = record(await queue({ deadline: 300 }), CHANNEL, { process: never });

    const [dead, ...others] = await deadLetters(1);

    assert.deepEqual([attempts.length, dead.reason, dead.retried, others], [2, 'failed', 1, []]);
    assert.match(dead.error, /deadline/);
    assert.equal(attempts[0].context.signal.aborted, true);
  });

  for (const ending of ['resolve', 'reject']) {
    it(`frees no second slot and changes nothing when it does ${ending} after the deadline`, async (t) => {
      const { publish, queue, deadLetters, operator } = await scenario(t);
      await publish(['late']);
      const late = gate();
      const attempts = record(await queue({ deadline: 1500 }), CHANNEL, {
        process: ({ name }) => (name === 'late' ? late.opened.then(() => Promise[ending]()) : never()),
      });
      await deadLetters(1);
      await publish(['second', 'third']);
      await untilAttempts(attempts, 2);

      late.open();

      await untilAttempts(attempts, 3);
      assert.equal(attempts[1].context.signal.aborted, true, 'the third began while the second had the slot');
      const dead = await operator.deadLetters(CHANNEL);
      assert.equal(dead.filter(({ content }) => content.name === 'late').length, 1);
    });
  }

  it('does not hold up close past the deadline', async (t) => {
    const { publish, queue, operator } = await scenario(t);
    await publish(['hung']);
    const holder = await queue({ deadline: 300 });
    await untilAttempts(record(holder, CHANNEL, { process: never }), 1);

    await holder.close();

    assert.equal((await operator.stats(CHANNEL)).dead, 1);
  });

  it('is aborted and released by close({ timeout }), with nothing spent', async (t) => {
    const { publish, queue, held } = await scenario(t);
    const [messageId] = await publish(['hung']);
    const holder = await queue({ lease: ENDLESS_LEASE });
    const hung = record(holder, CHANNEL, { process: never });
    await untilAttempts(hung, 1);

    await holder.close({ timeout: 50 });

    assert.equal(hung[0].context.signal.aborted, true);
    assert.deepEqual(await held(), []);
    const attempts = record(await queue(), CHANNEL);
    await untilAttempts(attempts, 1);
    const { context } = attempts[0];
    assert.deepEqual([context.messageId, context.retried, context.deliveries], [messageId, 0, 1]);
  });

  it('is ended by close({ timeout }) while a close without one waits', async (t) => {
    const { publish, queue, held } = await scenario(t);
    await publish(['hung']);
    const holder = await queue({ lease: ENDLESS_LEASE });
    await untilAttempts(record(holder, CHANNEL, { process: never }), 1);
    const patient = holder.close();
    await leasesPass(0.1);

    await Promise.all([patient, holder.close({ timeout: 50 })]);

    assert.deepEqual([holder.isConnected(), await held()], [false, []]);
  });

  it('loses its message and its slot to requeue, and hears of it', async (t) => {
    const { publish, queue, operator, emptied } = await scenario(t);
    const [messageId] = await publish(['hung']);
    const attempts = record(await queue(), CHANNEL, { process: () => attempts.length === 1 && never() });
    await untilAttempts(attempts, 1);
    const { signal, id } = attempts[0].context;

    assert.equal(await operator.requeue(CHANNEL, [id]), 1);

    await until(() => signal.aborted, 'the signal aborts');
    assert.equal(signal.reason.code, 'LEASE_LOST');
    await emptied();
    assert.equal(attempts[1].context.messageId, messageId);
  });

  it('gives up its turn as a suspect when its message is requeued', async (t) => {
    const { send, worker, operator, emptied } = await scenario(t);
    const suspect = (name) => send('XADD', CHANNEL, '*', 'content', JSON.stringify({ name }), 'crashes', 2);
    const id = await suspect('hung');
    const holder = await worker({ act: 'hold' });
    await holder.started(1);

    await operator.requeue(CHANNEL, [id]);

    const [, again] = await holder.started(2);
    assert.deepEqual([again.messageId, again.deliveries], [id, 3]);
    await holder.finish('hung');
    await emptied();
  });

  const aborts = {
    'the deadline': { options: { deadline: 100 }, abort() {} },
    'drain({ timeout })': { abort: (_stage, _id, holder) => holder.drain({ timeout: 0 }) },
    requeue: { abort: ({ operator }, id) => operator.requeue(CHANNEL, [id]) },
    'a lost lease': { abort: ({ send }, id) => send('XCLAIM', CHANNEL, GROUP, 'other', 0, id) },
  };
  for (const [cause, { options, abort }] of Object.entries(aborts)) {
    it(`shows in health from ${cause} until it returns`, async (t) => {
      const stage = await scenario(t);
      const [id] = await stage.publish(['hung']);
      const holder = await stage.queue(options);
      const late = gate();
      const attempts = record(holder, CHANNEL, { process: () => attempts.length === 1 && late.opened });
      await untilAttempts(attempts, 1);

      await abort(stage, id, holder);

      await until(async () => (await holder.health()).hungHandlers === 1, 'the handler is counted');
      const { status, error } = await holder.health();
      assert.equal(status, 'degraded');
      assert.match(error, /\(jobs\): 1 handler .*abort/);
      late.open();
      await until(async () => (await holder.health()).status === 'ok', 'health is ok');
      assert.equal((await holder.health()).hungHandlers, 0);
    });
  }
});
