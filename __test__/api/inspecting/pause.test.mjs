import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { messagesOf, record } from '../../support/handlers.mjs';
import { untilStats } from '../../support/inspect.mjs';
import { range } from '../../support/lists.mjs';
import { connectQueue, publishAll } from '../../support/queue.mjs';
import { blockedReaders, redisForFile, redisForTest, uniqueChannel } from '../../support/redis.mjs';
import { gate, until } from '../../support/wait.mjs';

const { url } = await redisForFile();

/** Waits until a message has stood in the stream for longer than any consumer takes to notice one. */
function untilIgnored(queue, channel) {
  return until(async () => (await queue.stats(channel)).oldestWaitingMs > 1200, 'the backlog to age');
}

describe('pause and resume', { concurrency: true }, () => {
  test('stop and start every instance, while publishing goes on', async (t) => {
    const redis = await redisForTest(t);
    const [operator, ...workers] = await Promise.all(range(3).map(() => connectQueue(t, { url: redis.url })));
    const attempts = workers.map((worker) => record(worker, 'mail'));
    await until(async () => (await blockedReaders(redis.client)) === 2, 'both to read');

    await operator.pause('mail');
    await until(async () => (await blockedReaders(redis.client)) === 0, 'both to stop reading');
    await publishAll(operator, 'mail', range(20));
    await untilIgnored(operator, 'mail');
    await untilStats(operator, 'mail', { paused: true, waiting: 20, active: 0 });
    assert.deepEqual(attempts.flat(), []);

    await workers[0].resume('mail');
    await untilStats(operator, 'mail', { paused: false, waiting: 0, active: 0 });
    assert.deepEqual(
      messagesOf(attempts.flat()).sort((a, b) => a - b),
      range(20),
    );
  });

  test('a pause holds for an instance that starts later, and for no other channel', async (t) => {
    const [channel, other] = [uniqueChannel(), uniqueChannel()];
    const operator = await connectQueue(t, { url });
    await operator.pause(channel);
    await operator.pause(channel);
    await publishAll(operator, channel, range(5));
    await operator.publish(other, 'flows');
    await operator.close();

    const worker = await connectQueue(t, { url });
    const [paused, flowing] = [record(worker, channel), record(worker, other)];
    await until(() => flowing.length === 1, 'the other channel');
    await untilIgnored(worker, channel);
    assert.deepEqual(paused, []);

    await worker.resume(channel);
    await until(() => paused.length === 5, 'the backlog');
    assert.deepEqual(messagesOf(paused), range(5));
  });

  test('a running handler finishes, and messages that were read ahead wait in order', async (t) => {
    const channel = uniqueChannel();
    const [operator, worker] = [await connectQueue(t, { url }), await connectQueue(t, { url })];
    await publishAll(operator, channel, range(300));
    const { opened, open } = gate();
    const attempts = record(worker, channel, {
      process: (message) => (message === 200 ? opened : undefined),
    });
    await until(() => attempts.length === 201, 'the slow handler');

    await operator.pause(channel);
    await untilStats(operator, channel, { active: 1, waiting: 99 });
    await untilIgnored(operator, channel);
    open();
    await untilStats(operator, channel, { active: 0, waiting: 99, dead: 0 });
    assert.equal(attempts.length, 201);
    assert.equal(attempts[200].context.signal.aborted, false);

    await operator.resume(channel);
    await untilStats(operator, channel, { active: 0, waiting: 0 });
    assert.deepEqual(messagesOf(attempts), range(300));
  });

  test('a paused channel with no message is listed, so that it can be found and resumed', async (t) => {
    const channel = uniqueChannel();
    const queue = await connectQueue(t, { url });
    await queue.resume(channel);
    assert.equal((await queue.stats(channel)).paused, false);
    await queue.pause(channel);
    assert.ok((await queue.channels()).includes(channel));
  });
});
