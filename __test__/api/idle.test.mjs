import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { fail, messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { connectQueue, openChannel, publishAll } from '../support/queue.mjs';
import {
  blockedReaders,
  commandCalls,
  heldEntries,
  redisForFile,
  redisForTest,
  streamEntries,
  untilEmpty,
} from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;

/** An `idle` that gives `state.answer()`, and a way to wait until it has been asked again. */
function controlledIdle(answer) {
  const state = { answer, asked: 0 };
  state.idle = () => {
    state.asked++;
    return state.answer();
  };
  state.untilAskedAgain = (times) => {
    const target = state.asked + times;
    return until(() => state.asked >= target, `${times} more calls of idle`);
  };
  return state;
}

describe('idle', { concurrency: true }, () => {
  for (const [name, answer] of [
    ['is false', () => false],
    ['throws', fail],
  ]) {
    it(`starts nothing and reads nothing while it ${name}`, async (t) => {
      const server = await redisForTest(t);
      const { queue, channel } = await openChannel(t, server);
      const control = controlledIdle(answer);
      await publishAll(queue, channel, range(5));
      const attempts = record(queue, channel, { idle: control.idle, interval: 20 });
      await control.untilAskedAgain(10);
      assert.deepEqual(attempts, []);
      assert.equal(await commandCalls(server.client, 'xreadgroup'), 0);

      control.answer = () => true;
      await untilEmpty(server.client, channel);
      assert.deepEqual(messagesOf(attempts), range(5));
    });
  }

  it('releases a message that was read when it stays false, with nothing spent', async (t) => {
    const server = await redisForTest(t);
    const { queue, channel } = await openChannel(t, server);
    const control = controlledIdle(() => true);
    const attempts = record(queue, channel, { idle: control.idle, interval: 30 });
    await until(() => blockedReaders(server.client), 'the reader');

    control.answer = () => false;
    const { id } = await queue.enqueue(channel, 'handed back', { maxRetries: 2 });
    const released = await until(
      async () => (await streamEntries(server.client, channel)).find((entry) => entry.id !== id),
      'the release',
    );
    await control.untilAskedAgain(5);
    assert.deepEqual(await streamEntries(server.client, channel), [released]);
    assert.deepEqual(await heldEntries(server.client, channel), []);
    assert.deepEqual(attempts, []);

    control.answer = () => true;
    await untilAttempts(attempts, 1);
    const { messageId, retried, deliveries, queueOptions } = attempts[0].context;
    assert.deepEqual([messageId, retried, deliveries, queueOptions], [id, 0, 1, { maxRetries: 2 }]);
  });

  it('leaves what a busy instance has read ahead to another instance', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await publishAll(queue, channel, range(300));
    const first = record(queue, channel, { idle: () => first.length < 100, interval: 30 });
    await untilAttempts(first, 100);
    const second = record(await connectQueue(t, { url: redis.url }), channel);
    await untilEmpty(client, channel);
    assert.deepEqual(messagesOf(first), range(100));
    assert.deepEqual(
      messagesOf(second).toSorted((a, b) => a - b),
      range(300).slice(100),
    );
  });

  it('is asked again soon when false for a moment, and nothing is released', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await publishAll(queue, channel, range(30));
    let busy = false;
    const attempts = record(queue, channel, {
      // Sleeping for this interval even once would outlast the test.
      interval: 60_000,
      idle: () => !busy,
      process() {
        busy = true;
        void sleep(3).then(() => (busy = false));
      },
    });
    await untilEmpty(client, channel);
    assert.deepEqual(messagesOf(attempts), range(30));
    assert.ok(attempts.every(({ context }) => context.id === context.messageId));
  });

  for (const [name, process] of [
    ['return', () => {}],
    ['throw', fail],
  ]) {
    it(`is asked between any two handlers that ${name} at once, at concurrency 1`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      await publishAll(queue, channel, range(150));
      const control = controlledIdle(() => true);
      const askedBefore = new Set();
      const attempts = record(queue, channel, {
        idle: control.idle,
        process() {
          askedBefore.add(control.asked);
          process();
        },
      });
      await untilAttempts(attempts, 150);
      assert.equal(askedBefore.size, 150);
    });
  }

  it('does not hold back the outcome of a running message', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await queue.publish(channel, 1);
    const attempts = record(queue, channel, { idle: () => attempts.length === 0, process: () => sleep(20) });
    await untilEmpty(client, channel);
    assert.equal(attempts.length, 1);
  });
});
