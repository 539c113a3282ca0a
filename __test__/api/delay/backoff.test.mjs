import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { PermanentError } from 'digiforce-plugin-queue-adapter-redis';
import { fail, messagesOf, record, untilAttempts } from '../../support/handlers.mjs';
import { untilDead, untilDelayed } from '../../support/inspect.mjs';
import { range } from '../../support/lists.mjs';
import { connectQueue, createQueue, openChannel, publishAll, withVariables } from '../../support/queue.mjs';
import {
  enteredAt,
  heldEntries,
  redisForFile,
  redisNow,
  uniqueChannel,
  untilEmpty,
} from '../../support/redis.mjs';
import { HOUR } from '../../support/times.mjs';

const redis = await redisForFile();
const { client } = redis;

/** Fails one message for each of `optionsList`, and gives their waits in hours, to the nearest hundredth. */
async function hoursWaited(queue, optionsList) {
  const channel = uniqueChannel();
  const before = await redisNow(client);
  await Promise.all(
    optionsList.map((options, index) => queue.publish(channel, index, { maxRetries: 5000, ...options })),
  );
  record(queue, channel, { process: fail });
  const delayed = await untilDelayed(queue, channel, optionsList.length);
  return delayed
    .toSorted((a, b) => a.content - b.content)
    .map(({ dueAt }) => Math.round(((dueAt - before) / HOUR) * 100) / 100);
}

const afterRetries = (counts, backoff) => counts.map((retried) => ({ retried, backoff }));

describe('the wait before a retry', { concurrency: true }, () => {
  const cases = [
    ['fixed is always `delay`', { type: 'fixed', delay: HOUR }, [0, 1, 5], [1, 1, 1]],
    [
      'exponential doubles with each failure',
      { type: 'exponential', delay: HOUR },
      [0, 1, 2, 5],
      [1, 2, 4, 32],
    ],
    [
      'stops growing at `max`',
      { type: 'exponential', delay: HOUR, max: 3 * HOUR },
      [1, 2, 64, 4000],
      [2, 3, 3, 3],
    ],
  ];
  for (const [name, backoff, retried, hours] of cases) {
    it(name, async (t) => {
      const { queue } = await openChannel(t, redis);
      assert.deepEqual(await hoursWaited(queue, afterRetries(retried, backoff)), hours);
    });
  }

  it('does not wrap around without a `max`', async (t) => {
    const { queue } = await openChannel(t, redis);
    const hours = await hoursWaited(
      queue,
      afterRetries([42, 63, 64, 4000], { type: 'exponential', delay: HOUR }),
    );
    assert.ok(
      hours.every((wait) => Number.isFinite(wait) && wait >= 1024),
      `waits: ${hours}`,
    );
  });

  it('loses a random share of up to `jitter`, after `max` is applied', async (t) => {
    const { queue } = await openChannel(t, redis);
    const backoff = { type: 'exponential', delay: HOUR, max: 10 * HOUR, jitter: 0.4 };
    const hours = await hoursWaited(queue, afterRetries(Array(200).fill(8), backoff));
    const [least, most] = [Math.min(...hours), Math.max(...hours)];
    assert.ok(least >= 6 && least < 7 && most > 9 && most <= 10, `from ${least} to ${most}`);
  });

  it('is the adapter’s default for a message that has none of its own', async (t) => {
    const { queue } = await openChannel(t, redis, { backoff: { type: 'exponential', delay: HOUR } });
    const own = { backoff: { type: 'fixed', delay: 7 * HOUR } };
    assert.deepEqual(await hoursWaited(queue, [{}, { retried: 2 }, own]), [1, 4, 7]);
  });

  it('is the consumer’s default, for producers that know no backoff', async (t) => {
    const { queue: producer, channel } = await openChannel(t, redis);
    const worker = await connectQueue(t, { url: redis.url, backoff: { type: 'fixed', delay: HOUR } });
    await producer.publish(channel, 1, { maxRetries: 1 });
    const attempts = record(worker, channel, { process: fail });
    await untilDelayed(worker, channel, 1);
    assert.deepEqual(
      attempts.map(({ context }) => context.queueOptions),
      [{ maxRetries: 1 }],
    );
  });

  it('is none for a message whose own delay is 0, whatever the default', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { backoff: { type: 'fixed', delay: HOUR } });
    await queue.publish(channel, 1, { maxRetries: 2, backoff: { type: 'fixed', delay: 0 } });
    record(queue, channel, { process: fail });
    assert.equal((await untilDead(queue, channel, 1))[0].retried, 2);
  });

  it('comes from QUEUE_BACKOFF_TYPE and QUEUE_BACKOFF_DELAY, unless the option is given', async (t) => {
    const variables = { QUEUE_BACKOFF_TYPE: ' Exponential ', QUEUE_BACKOFF_DELAY: ` ${HOUR}\r` };
    for (const [backoff, hours] of [
      [undefined, [1, 8]],
      [{ type: 'fixed', delay: 2 * HOUR }, [2, 2]],
    ]) {
      const queue = withVariables(variables, () => createQueue(t, { url: redis.url, backoff }));
      await queue.connect();
      assert.deepEqual(await hoursWaited(queue, [{}, { retried: 3 }]), hours);
    }
  });
});

describe('a message that waits for its retry', { concurrency: true }, () => {
  it('comes back after each wait with its messageId, and is dead after the last attempt', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const backoff = { type: 'exponential', delay: 60 };
    const { id } = await queue.enqueue(channel, 1, { maxRetries: 3, backoff });
    const attempts = record(queue, channel, { process: fail });
    const [letter] = await untilDead(queue, channel, 1);

    const contexts = attempts.map(({ context }) => context);
    assert.deepEqual(
      contexts.map(({ messageId, retried, deliveries }) => [messageId, retried, deliveries]),
      range(4).map((retried) => [id, retried, 1]),
    );
    for (const failed of range(3)) {
      assert.ok(enteredAt(contexts[failed + 1]) - enteredAt(contexts[failed]) >= 60 * 2 ** failed);
    }
    assert.deepEqual(contexts[3].queueOptions, { maxRetries: 3, backoff, retried: 3 });
    assert.equal(letter.messageId, id);
  });

  it('holds no slot and no lease, and does not hold up close', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { id } = await queue.enqueue(channel, 'fails', {
      maxRetries: 1,
      backoff: { type: 'fixed', delay: HOUR },
    });
    await queue.publish(channel, 'next');
    const attempts = record(queue, channel, { process: (message) => message === 'fails' && fail() });
    await untilEmpty(client, channel);
    assert.deepEqual(messagesOf(attempts), ['fails', 'next']);
    assert.deepEqual(await heldEntries(client, channel), []);
    await queue.close();

    const other = await connectQueue(t, { url: redis.url });
    const [{ messageId, content, retried }] = await other.delayed(channel);
    assert.deepEqual([messageId, content, retried], [id, 'fails', 1]);
  });

  it('is never refused by the bound on delayed messages', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { maxLen: 5 });
    await publishAll(queue, channel, range(5), { delay: HOUR });
    await publishAll(queue, channel, range(5), { maxRetries: 1, backoff: { type: 'fixed', delay: HOUR } });
    record(queue, channel, { process: fail });
    await untilDelayed(queue, channel, 10);
    assert.deepEqual(await queue.deadLetters(channel), []);
  });
});

describe('PermanentError', { concurrency: true }, () => {
  class UnknownRecipient extends PermanentError {}

  const handlers = {
    thrown() {
      throw new PermanentError('no such mailbox');
    },
    rejected: () => Promise.reject(new PermanentError('no such mailbox')),
    subclassed: () => Promise.reject(new UnknownRecipient('no such mailbox')),
  };
  for (const [name, process] of Object.entries(handlers)) {
    it(`skips the remaining retries when ${name}`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      await queue.publish(channel, 1, { maxRetries: 5, backoff: { type: 'fixed', delay: HOUR } });
      const attempts = record(queue, channel, { process });
      const [{ reason, retried, error }] = await untilDead(queue, channel, 1);
      assert.deepEqual([reason, retried, attempts.length], ['failed', 0, 1]);
      assert.match(error, /no such mailbox/);
    });
  }

  it('leaves the retries for a replay', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await queue.publish(channel, 1, { maxRetries: 2 });
    const attempts = record(queue, channel, {
      process: () => (attempts.length === 1 ? handlers.thrown() : fail()),
    });
    await untilDead(queue, channel, 1);
    await queue.replay(channel, { all: true });
    await untilAttempts(attempts, 4);
    assert.deepEqual(
      attempts.map(({ context }) => context.retried),
      [0, 0, 1, 2],
    );
  });
});
