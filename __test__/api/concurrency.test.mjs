import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { openChannel, publishAll } from '../support/queue.mjs';
import { redisForFile, storedMessages, uniqueChannel, untilEmpty } from '../support/redis.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;

describe('slots', { concurrency: true }, () => {
  it('one slot, the default, sees messages in publish order', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await publishAll(queue, channel, range(600));
    const attempts = record(queue, channel, { process: (number) => (number % 7 ? undefined : nextTurn()) });
    await publishAll(queue, channel, range(1200).slice(600));
    await untilEmpty(client, channel);
    assert.deepEqual(messagesOf(attempts), range(1200));
  });

  for (const concurrency of [undefined, 3, 50]) {
    it(`concurrency ${concurrency} is reached and never exceeded`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      const slots = concurrency ?? 1;
      const { opened, open } = gate();
      let running = 0;
      let most = 0;
      await publishAll(queue, channel, range(150));
      record(queue, channel, {
        concurrency,
        async process(number) {
          most = Math.max(most, ++running);
          if (running === slots) open();
          await opened;
          if (number % 3 === 0) await nextTurn();
          running--;
        },
      });
      await untilEmpty(client, channel);
      assert.equal(most, slots);
    });
  }

  it('concurrency 0 is unlimited', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { opened, open } = gate();
    await publishAll(queue, channel, range(2100));
    const attempts = record(queue, channel, { concurrency: 0, process: () => opened });
    await untilAttempts(attempts, 2100);
    open();
    await untilEmpty(client, channel);
    assert.equal(attempts.length, 2100);
  });

  it('a slot refills while the rest of its batch still runs', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { opened, open } = gate();
    await publishAll(queue, channel, range(50));
    record(queue, channel, { concurrency: 3, process: (number) => number < 2 && opened });
    await until(async () => (await client.xLen(channel)) === 2, 'all but the two slow messages');
    assert.deepEqual(await storedMessages(client, channel), [0, 1]);
    open();
  });

  it('each channel has slots of its own', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const other = uniqueChannel();
    const { opened, open } = gate();
    await queue.publish(channel, 'slow');
    await untilAttempts(record(queue, channel, { process: () => opened }), 1);
    await queue.publish(other, 'quick');
    const attempts = record(queue, other);
    await untilEmpty(client, other);
    assert.deepEqual(messagesOf(attempts), ['quick']);
    open();
  });
});

describe('subscribe', { concurrency: true }, () => {
  it('ignores a second call for the channel', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const first = record(queue, channel);
    const second = record(queue, channel);
    await publishAll(queue, channel, range(20));
    await untilEmpty(client, channel);
    assert.deepEqual([first.length, second.length], [20, 0]);
  });

  it('calls process and idle as methods of the event, and ignores its other keys', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    class Worker {
      shared = true;
      #seen = [];
      get seen() {
        return this.#seen;
      }
      idle() {
        return this.#seen.length < 2;
      }
      process(message) {
        this.#seen.push(message);
      }
    }
    const worker = new Worker();
    assert.equal(queue.subscribe(channel, worker), undefined);
    await publishAll(queue, channel, ['a', 'b']);
    await untilEmpty(client, channel);
    assert.deepEqual(worker.seen, ['a', 'b']);
  });
});
