import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { fail, namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { queueError } from '../support/queue.mjs';
import { keyOf, streamEntries } from '../support/redis.mjs';
import { CHANNEL, scenario } from '../support/scenario.mjs';
import { gate, until } from '../support/wait.mjs';

const MAX_LEN = 200;

/** Publishes in small bursts, and returns the names that were refused. */
async function flood(queue, messageNames) {
  const refused = [];
  const publish = (name) =>
    queue.publish(CHANNEL, { name }).catch((error) => {
      assert.equal(error.code, 'QUEUE_FULL');
      refused.push(name);
    });
  for (let from = 0; from < messageNames.length; from += 70) {
    await Promise.all(messageNames.slice(from, from + 70).map(publish));
  }
  return refused;
}

async function namesIn({ redis }, key) {
  return (await streamEntries(redis.client, key)).map(({ fields }) => JSON.parse(fields.content).name);
}
const deadNames = (stage) => namesIn(stage, keyOf(CHANNEL, 'deadletter'));

describe('a backlog past maxLen', { concurrency: true }, () => {
  it('moves the oldest to the dead letters, and refuses when those are full too', async (t) => {
    const stage = await scenario(t);
    const published = names(1500);

    const options = { maxLen: MAX_LEN, overflow: 'dead-letter', deadLetterMaxLen: 500 };
    const refused = await flood(await stage.queue(options), published);

    const [dead, waiting] = [await deadNames(stage), await namesIn(stage, CHANNEL)];
    assert.deepEqual([...dead, ...waiting, ...refused], published);
    assert.deepEqual([waiting.length, dead.length], [MAX_LEN, 500]);
    assert.ok((await stage.deadLetters(1)).every(({ reason }) => reason === 'overflow'));
  });

  for (const overflow of ['dead-letter', 'reject']) {
    it(`accounts for every message of three publishers and a consumer, under ${overflow}`, async (t) => {
      const stage = await scenario(t);
      const options = { maxLen: MAX_LEN, deadLetterMaxLen: 1000, overflow };
      const batches = ['a', 'b', 'c'].map((prefix) => names(1000, prefix));
      const consumer = await stage.queue(options);
      const { opened, open } = gate();
      const attempts = record(consumer, CHANNEL, {
        concurrency: 3,
        process: () => (attempts.length > 300 ? opened : nextTurn()),
      });

      const refused = await Promise.all(
        batches.map(async (batch) => flood(await stage.queue(options), batch)),
      );
      open();

      await stage.emptied();
      const dead = await deadNames(stage);
      assertSameMembers([...namesOf(attempts), ...dead, ...refused.flat()], batches.flat());
      assert.ok(refused.flat().length > 0);
      assert.equal(dead.length > 0, overflow === 'dead-letter');
    });
  }

  for (const overflow of ['dead-letter', 'drop']) {
    it(`never takes a held entry, under ${overflow}`, async (t) => {
      const stage = await scenario(t);
      await stage.publish(names(5, 'held'));
      const holder = await stage.worker({ concurrency: 5, act: 'hold' });
      await holder.started(5);

      const refused = await flood(await stage.queue({ maxLen: MAX_LEN, overflow }), names(1000));

      const stream = await namesIn(stage, CHANNEL);
      assert.deepEqual(refused, []);
      assert.equal(stream.length, MAX_LEN);
      assert.deepEqual(stream, [...names(5, 'held'), ...names(1000).slice(5 - stream.length)]);
      assert.equal((await deadNames(stage)).length, overflow === 'drop' ? 0 : 1005 - stream.length);
    });
  }

  for (const overflow of ['dead-letter', 'drop']) {
    it(`loses no more to a publish than that adds, under ${overflow}`, async (t) => {
      const stage = await scenario(t);
      await stage.publish(names(2 * MAX_LEN - 50));
      const publisher = await stage.queue({ maxLen: MAX_LEN, overflow });

      for (const name of names(25, 'new')) await publisher.publish(CHANNEL, { name });

      assert.deepEqual(await namesIn(stage, CHANNEL), [
        ...names(2 * MAX_LEN - 50).slice(25),
        ...names(25, 'new'),
      ]);
      assert.deepEqual(await deadNames(stage), overflow === 'drop' ? [] : names(25));
    });
  }

  it('of delayed retries refuses publishes at twice maxLen, and drops no retry', async (t) => {
    const stage = await scenario(t);
    const queue = await stage.queue({ maxLen: 10 });
    const attempts = record(queue, CHANNEL, { process: (_, { retried }) => retried === 0 && fail() });
    const options = { maxRetries: 1, backoff: { type: 'fixed', delay: 3_600_000 } };
    for (const name of names(20)) {
      await queue.publish(CHANNEL, { name }, options);
      await stage.emptied();
    }

    await assert.rejects(
      queue.publish(CHANNEL, { name: 'refused' }),
      queueError('QUEUE_FULL', /retries.*twice maxLen/),
    );

    await stage.publish(['of an instance with more room'], options);
    await stage.emptied();
    assert.equal(await stage.operator.runDelayed(CHANNEL, { all: true }), 21);
    await stage.emptied();
    assert.deepEqual([attempts.length, await deadNames(stage)], [42, []]);
    await queue.publish(CHANNEL, { name: 'accepted' });
  });

  it('of dead letters loses its oldest to a failed message, with a warning and a count', async (t) => {
    const stage = await scenario(t);
    await stage.publish(names(8));
    const consumer = await stage.queue({ deadLetterMaxLen: 5 });

    await untilAttempts(record(consumer, CHANNEL, { process: fail }), 8);

    await stage.emptied();
    assert.deepEqual(await deadNames(stage), names(8).slice(3));
    await until(() => logged(consumer.logs, 'warn', /evict/).length > 0, 'a warning');
    await until(
      async () => /dead_letters_evicted_total\{channel="jobs"\} 3$/m.test(await consumer.metrics()),
      'three evictions are counted',
    );
  });
});
