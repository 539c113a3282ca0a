import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { never, record, untilAttempts } from '../support/handlers.mjs';
import { logged } from '../support/logs.mjs';
import { connectQueue, createQueue, openChannel, queueError, withVariables } from '../support/queue.mjs';
import { heldEntries, redisForFile, storedMessages, uniqueChannel } from '../support/redis.mjs';
import { aborted, gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client, url } = redis;

async function assertReleased(t, channel, messageId) {
  assert.deepEqual(await heldEntries(client, channel), []);
  const attempts = record(await connectQueue(t, { url }), channel);
  await untilAttempts(attempts, 1);
  const { context } = attempts[0];
  assert.deepEqual([context.messageId, context.retried, context.deliveries], [messageId, 0, 1]);
}

describe('a stop', { concurrency: true }, () => {
  for (const method of ['drain', 'close']) {
    it(`by ${method} lets an aborted handler clean up, holds its message meanwhile, then releases it`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      const { id } = await queue.enqueue(channel, 1);
      const notes = uniqueChannel();
      async function process(_, { signal }) {
        await aborted(signal);
        await queue.publish(notes, { held: (await queue.stats(channel)).active });
      }
      await untilAttempts(record(queue, channel, { process }), 1);
      // The grace is short, so the script is loaded beforehand.
      await queue.stats(channel);

      await queue[method]({ timeout: 10 });

      assert.deepEqual(await storedMessages(client, notes), [{ held: 1 }]);
      await assertReleased(t, channel, id);
    });

    it(`by ${method} gives up on a hung handler after QUEUE_STOP_TIMEOUT, and names it`, async (t) => {
      const queue = withVariables({ QUEUE_STOP_TIMEOUT: '10' }, () => createQueue(t, { url }));
      const channel = uniqueChannel();
      await queue.connect();
      const { id } = await queue.enqueue(channel, 1);
      const attempts = record(queue, channel, { process: never });
      await untilAttempts(attempts, 1);

      await queue[method]();

      assert.equal(attempts[0].context.signal.reason.code, 'CLOSED');
      assert.equal(logged(queue.logs, 'warn', new RegExp(`ignore their signal: message ${id} `)).length, 1);
      await assertReleased(t, channel, id);
    });

    it(`by ${method} refuses a wrong timeout, and stops nothing`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      const attempts = record(queue, channel);
      await assert.rejects(queue[method]({ timeout: -1 }), queueError('INVALID_OPTION', 'timeout'));
      await queue.publish(channel, 1);
      await untilAttempts(attempts, 1);
    });
  }

  it('that is long says what it waits for, and its own timeout wins over stopTimeout', async (t) => {
    const { queue, channel } = await openChannel(t, redis, { stopTimeout: 1 });
    const { id } = await queue.enqueue(channel, 1);
    const { opened, open } = gate();
    await untilAttempts(record(queue, channel, { process: () => opened }), 1);

    const drained = queue.drain({ timeout: 600_000 });
    const line = await until(() => logged(queue.logs, 'warn', /is waiting for/)[0], 'the notice');
    open();
    await drained;

    assert.ok(line.includes(`message ${id} of channel (${channel}) has run for `), line);
    assert.ok(Number(/(\d+) ms$/.exec(line)[1]) >= 5000, line);
    assert.equal(await client.xLen(channel), 0);
  });
});
