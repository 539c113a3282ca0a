import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { freePort } from '../../scripts/redis.mjs';
import { fail, messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { connectQueue, createQueue, openChannel, publishAll } from '../support/queue.mjs';
import { heldEntries, redisForFile, storedMessages, uniqueChannel, untilEmpty } from '../support/redis.mjs';
import { startUserProgram } from '../support/user-program.mjs';
import { aborted, gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;
const ascending = (numbers) => numbers.toSorted((a, b) => a - b);

/** A subscription whose message 100 of 200 is held back, with others read ahead behind it. */
async function stuckHalfway(t) {
  const { queue, channel } = await openChannel(t, redis);
  const { opened, open } = gate();
  await publishAll(queue, channel, range(200));
  const attempts = record(queue, channel, { process: (number) => number === 100 && opened });
  await untilAttempts(attempts, 101);
  const untilOnlyItIsHeld = () =>
    until(async () => (await heldEntries(client, channel)).length === 1, 'the release of the others');
  return { queue, channel, attempts, open, untilOnlyItIsHeld };
}

describe('stopping', { concurrency: true }, () => {
  for (const method of ['drain', 'close']) {
    it(`${method} releases what has not started at once, and waits for the handler`, async (t) => {
      const { queue, channel, attempts, open, untilOnlyItIsHeld } = await stuckHalfway(t);
      let stopped = false;
      const stopping = queue[method]().then(() => (stopped = true));
      await untilOnlyItIsHeld();
      assert.deepEqual(
        [stopped, queue.isConnected(), attempts[100].context.signal.aborted],
        [false, true, false],
      );

      open();
      await stopping;
      assert.equal(attempts.length, 101);
      assert.equal(queue.isConnected(), method === 'drain');
      assert.deepEqual(await heldEntries(client, channel), []);
      assert.deepEqual(ascending(await storedMessages(client, channel)), range(200).slice(101));
    });
  }

  it('unsubscribe releases what has not started, and close still waits for its handler', async (t) => {
    const { queue, channel, attempts, open, untilOnlyItIsHeld } = await stuckHalfway(t);
    assert.equal(queue.unsubscribe(channel), undefined);
    await untilOnlyItIsHeld();
    const closing = queue.close();
    await client.ping();
    open();
    await closing;
    assert.equal(attempts.length, 101);
    assert.equal(await client.xLen(channel), 99);
  });

  for (const method of ['unsubscribe', 'drain', 'close']) {
    it(`nothing starts after a handler has called ${method}`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      await publishAll(queue, channel, range(200));
      const stop = () => (method === 'unsubscribe' ? queue.unsubscribe(channel) : void queue[method]());
      const attempts = record(queue, channel, {
        concurrency: 10,
        process: (number) => number === 103 && stop(),
      });
      await untilAttempts(attempts, 104);
      await queue.close();
      assert.equal(attempts.length, 104);
      assert.equal(await client.xLen(channel), 96);
    });
  }

  it('a new subscription takes over from one that was ended', async (t) => {
    const { queue, channel, attempts, open } = await stuckHalfway(t);
    queue.unsubscribe(channel);
    const later = record(queue, channel);
    open();
    await untilEmpty(client, channel);
    assert.deepEqual(ascending(messagesOf([...attempts, ...later])), range(200));
  });

  it('after drain, publishing works, and connect resumes reading', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const attempts = record(queue, channel);
    await queue.drain();
    await queue.publish(channel, 'later');
    assert.deepEqual([(await queue.stats(channel)).waiting, attempts.length], [1, 0]);
    await queue.connect();
    await untilAttempts(attempts, 1);
  });

  it('close stores publishes that nobody awaited', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const publishing = publishAll(queue, channel, range(600));
    await queue.close();
    assert.equal(await client.xLen(channel), 600);
    await publishing;
  });

  it('close writes the retry of a handler that fails meanwhile', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { opened, open } = gate();
    await queue.publish(channel, 1, { maxRetries: 1 });
    await untilAttempts(record(queue, channel, { process: () => opened.then(fail) }), 1);
    await Promise.all([queue.close(), open()]);
    const attempts = record(await connectQueue(t, { url: redis.url }), channel);
    await untilAttempts(attempts, 1);
    assert.equal(attempts[0].context.retried, 1);
  });

  for (const timeout of [0, 50]) {
    it(`close with the timeout ${timeout} aborts the handler and releases its message`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      const { id } = await queue.enqueue(channel, 1);
      const first = record(queue, channel, { process: (_, { signal }) => aborted(signal).then(fail) });
      await untilAttempts(first, 1);
      await queue.close({ timeout });
      assert.equal(first[0].context.signal.aborted, true);
      assert.deepEqual(await heldEntries(client, channel), []);

      const second = record(await connectQueue(t, { url: redis.url }), channel);
      await untilAttempts(second, 1);
      const { messageId, retried, deliveries } = second[0].context;
      assert.deepEqual([messageId, retried, deliveries], [id, 0, 1]);
    });
  }

  it('close with a timeout ends an earlier close that has none', async (t) => {
    const { queue, channel } = await stuckHalfway(t);
    await Promise.all([queue.close(), queue.close({ timeout: 20 })]);
    assert.equal(await client.xLen(channel), 100);
  });

  it('needs no connect, and no subscription of that name', async (t) => {
    const queue = createQueue(t, { url: redis.url });
    queue.unsubscribe('unknown');
    await queue.drain();
    await queue.close();
    assert.equal(queue.isConnected(), false);
  });
});

describe('a process exits by itself', { concurrency: true }, () => {
  const cases = [
    [
      'after close, and lives until then',
      'round-trip',
      () => [redis.url, uniqueChannel()],
      ['hello', 'closed'],
    ],
    ['when it never connected', 'unconnected', () => [redis.url], ['subscribed']],
    [
      'when it could not connect',
      'refused',
      async () => [`redis://127.0.0.1:${await freePort()}`],
      ['CONNECTION_FAILED'],
    ],
  ];
  for (const [name, file, args, lines] of cases) {
    it(name, async (t) => {
      const program = startUserProgram(t, file, await args());
      assert.deepEqual(await program.untilExit(), { code: 0, signal: null });
      assert.deepEqual(program.stdout, lines);
    });
  }
});
