import assert from 'node:assert/strict';
import { test } from 'node:test';
import { channelsForFile } from '../support/channel.mjs';
import { queueError } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';
import { aborted, gate, until } from '../support/wait.mjs';
import { KEEP, fail, notes, stateOf, untilParkedAt, untilState, untilTidy } from './support.mjs';

const open = await channelsForFile();

const WAITS = {
  sleep: (step) => step.sleep('wait', HOUR),
  waitFor: (step) => step.waitFor('wait'),
  call: (step, children) => step.call('wait', children, 1),
  map: (step, children) => step.map('wait', children, [1, 2, 3], { concurrency: 2, settled: true }),
};

for (const [kind, wait] of Object.entries(WAITS)) {
  test(`a cancel rejects a pending ${kind}, so the order is refunded and ends as cancelled`, async (t) => {
    const [{ channel }, below] = [await open(t), await open(t)];
    const { ran, note } = notes();
    channel.subscribe({
      async process(_, { step }) {
        await step.run('charge', note('charge'));
        try {
          await wait(step, below.channel);
        } catch (error) {
          await step.run('refund', note(`refund after ${error.code}`));
          // The cancel comes once, so the clean-up may wait too.
          await step.waitFor('refunded');
          throw new Error('the order is off', { cause: error });
        }
      },
    });
    const { id } = await channel.publish({}, KEEP);
    await untilState(channel, id, 'parked');
    assert.equal(await channel.cancel(id), 'signalled');
    assert.equal((await untilParkedAt(channel, id, 'refunded')).cancelling, true);
    assert.equal(await channel.cancel(id), 'signalled');
    await channel.notify(id, 'refunded');
    await assert.rejects(channel.result(id), queueError('CANCELLED'));
    assert.deepEqual(
      (await channel.status(id)).steps.map(({ state }) => state),
      ['done', 'cancelled', 'done', 'done'],
    );
    assert.deepEqual(ran, ['charge', 'refund after CANCELLED']);
    await untilTidy(below);
  });

  test(`a cancel never aborts a running step, and rejects the next ${kind}`, async (t) => {
    const [opened, below] = [await open(t), await open(t)];
    const { channel } = opened;
    const [charging, charged, ran] = [gate(), gate(), []];
    below.channel.subscribe({ process: () => void ran.push('child') });
    channel.subscribe({
      async process(_, { step, signal }) {
        await step.run('charge', async (own) => {
          charging.open();
          await charged.opened;
          ran.push(own.signal.aborted || signal.aborted);
        });
        await wait(step, below.channel).finally(() => step.run('refund', () => void ran.push('refund')));
      },
    });
    const { id } = await channel.publish({});
    await charging.opened;
    await channel.notify(id, 'wait');
    assert.equal(await channel.cancel(id), 'signalled');
    // The wait begins in a later millisecond than the cancel.
    await untilState(channel, id, 'active', ({ steps }) => steps);
    charged.open();
    await untilTidy(opened, below);
    assert.deepEqual(ran, [false, 'refund']);
  });
}

test('after a cancel it is done if the handler returns, and dead if the clean-up fails, which is retried', async (t) => {
  const { channel } = await open(t);
  let refunds = 0;
  channel.subscribe({
    process: (way, { step }) =>
      step
        .waitFor('go')
        .catch(() =>
          way === 'return'
            ? 'kept'
            : step.run('refund', () => (refunds++, fail('no', { code: 'CANCELLED' }))),
        ),
  });
  const ids = [];
  for (const way of ['return', 'fail']) {
    const { id } = await channel.publish(way, { maxRetries: 1, ...KEEP });
    await untilState(channel, id, 'parked');
    await channel.cancel(id);
    ids.push(id);
  }
  assert.equal(await channel.result(ids[0]), 'kept');
  await untilState(channel, ids[1], 'dead');
  assert.equal(refunds, 2);
});

test('what came before the cancel counts, and what came after does not', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({ process: (_, { step }) => step.waitFor('go').catch(({ code }) => code) });
  for (const [order, result] of [
    [['notify', 'cancel'], 'yes'],
    [['cancel', 'notify'], 'CANCELLED'],
  ]) {
    const { id } = await channel.publish({}, KEEP);
    await untilState(channel, id, 'parked', ({ steps }) => steps[0].startedAt < Date.now());
    await channel.pause();
    for (const act of order) await (act === 'cancel' ? channel.cancel(id) : channel.notify(id, 'go', 'yes'));
    await channel.resume();
    assert.equal(await channel.result(id), result);
  }
});

test('a wait is rejected while a step runs beside it', async (t) => {
  const { channel } = await open(t);
  const work = gate();
  channel.subscribe({
    process: (_, { step }) =>
      Promise.all([step.run('work', () => work.opened), step.waitFor('go').finally(work.open)]),
  });
  const { id } = await channel.publish({}, KEEP);
  await untilState(channel, id, 'active', ({ steps }) => stateOf(steps, 'work'));
  await channel.cancel(id);
  const { steps } = await untilState(channel, id, 'cancelled');
  assert.equal(stateOf(steps, 'work'), 'done');
});

test('the loser of a race does not swallow a cancel', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({
    async process(_, { step, messageId }) {
      await Promise.race([step.run('quick', () => {}), step.sleep('patience', HOUR)]);
      await step.run('slow', async () => {
        await channel.cancel(messageId);
        // By then the consumer has looked for news.
        await untilState(channel, messageId, 'active', ({ steps }) => stateOf(steps, 'slow'));
      });
      await step.waitFor('go');
    },
  });
  await untilState(channel, (await channel.publish({}, KEEP)).id, 'cancelled');
});

test('a message that is cancelled before its first step runs none', async (t) => {
  const { channel } = await open(t);
  const { ran, note } = notes();
  channel.subscribe({
    async process(_, { step, signal }) {
      ran.push('start');
      await aborted(signal);
      await step.run('charge', note('charge')).finally(note('finally'));
    },
  });
  const { id } = await channel.publish({}, KEEP);
  await until(() => ran.length > 0, 'the start');
  await channel.cancel(id);
  await untilState(channel, id, 'cancelled');
  assert.deepEqual(ran, ['start']);
});

test('children are cancelled at any depth, and each cleans up', async (t) => {
  const opened = await open(t);
  const { channel } = opened;
  const cleaned = [];
  channel.subscribe({
    concurrency: 5,
    async process(depth, { step }) {
      try {
        await (depth < 3 ? step.map('below', channel, [depth + 1, depth + 1]) : step.waitFor('never'));
      } finally {
        await step.run('clean', () => void cleaned.push(depth));
      }
    },
  });
  const { id } = await channel.publish(0);
  await until(async () => (await channel.stats()).parked === 15, 'the whole tree');
  await channel.cancel(id);
  await untilTidy(opened);
  assert.deepEqual(cleaned.toSorted(), [0, 1, 1, 2, 2, 2, 2, ...Array(8).fill(3)]);
});
