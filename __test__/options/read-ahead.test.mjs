import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { connectQueue, openChannel, publishAll } from '../support/queue.mjs';
import { heldEntries, redisForFile, untilEmpty } from '../support/redis.mjs';
import { blockEventLoop, gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;

/** Runs `quick` messages at full speed, then fills every slot, and counts what is held beyond the slots. */
async function heldAhead(t, { options, concurrency, quick, messages, fill = publishAll }) {
  const { queue, channel } = await openChannel(t, redis, options);
  const { opened, open } = gate();
  await fill(queue, channel, messages);
  const attempts = record(queue, channel, { concurrency, process: () => attempts.length > quick && opened });
  await untilAttempts(attempts, quick + concurrency);
  await until(async () => (await client.xLen(channel)) === messages.length - quick, 'the acknowledgements');
  const held = await heldEntries(client, channel);
  await Promise.all([queue.close(), open()]);
  await client.del(channel);
  return held.length - concurrency;
}

describe('read-ahead', () => {
  for (const [readAhead, bound] of [
    [undefined, 512],
    [20, 20],
    [0, 0],
  ]) {
    it(`of ${readAhead} holds at most ${bound} messages beyond the slots`, async (t) => {
      const ahead = await heldAhead(t, {
        options: { readAhead },
        concurrency: 4,
        quick: bound + 200,
        messages: range(2 * bound + 400),
      });
      assert.ok(ahead <= bound, `${ahead} were held`);
    });
  }

  it('starts at the free slots', async (t) => {
    assert.equal(await heldAhead(t, { concurrency: 3, quick: 0, messages: range(100) }), 0);
  });

  it('is bounded in bytes', async (t) => {
    const messages = range(220).map(() => 'x'.repeat(128 << 10));
    const ahead = await heldAhead(t, { concurrency: 1, quick: 100, messages });
    assert.ok(ahead <= 64, `${ahead / 8} MiB were held`);
  });

  const fills = {
    'in a burst': publishAll,
    'a millisecond apart': (_, channel, messages) =>
      Promise.all(
        messages.map((message, at) =>
          client.xAdd(channel, `${at + 1}-0`, { content: JSON.stringify(message) }),
        ),
      ),
  };
  for (const [how, fill] of Object.entries(fills)) {
    it(`is bounded in bytes when large messages follow small ones ${how}`, async (t) => {
      const messages = [...range(600), ...range(80).map(() => 'x'.repeat(256 << 10)), ...range(500)];
      const ahead = await heldAhead(t, { concurrency: 1, quick: 600, messages, fill });
      // The bound, and a read of 16 that is too small to be worth measuring.
      assert.ok(ahead <= 32 + 16, `${ahead / 4} MiB were held`);
    });
  }
});

describe('slow handlers', { concurrency: true }, () => {
  it('hoard nothing', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await publishAll(queue, channel, range(100));
    const held = [];
    record(queue, channel, {
      concurrency: 2,
      async process() {
        await sleep(200);
        held.push((await heldEntries(client, channel)).length);
      },
    });
    await until(() => held.length >= 8, 'eight messages');
    assert.ok(Math.max(...held) <= 4, `held: ${held}`);
  });

  it('lose what stands behind them to another live instance', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { opened, open } = gate();
    await publishAll(queue, channel, range(300));
    const slow = record(queue, channel, { process: (number) => number === 200 && opened });
    await untilAttempts(slow, 201);
    const other = record(await connectQueue(t, { url: redis.url }), channel);
    await untilAttempts(other, 99);
    open();
    await untilEmpty(client, channel);
    assert.deepEqual([slow.length, other.length], [201, 99]);
    assert.ok(other.every(({ context }) => context.deliveries === 1 && context.retried === 0));
  });

  it('keep it, in order, on an instance that is alone', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await publishAll(queue, channel, range(300));
    // Longer than the 2 s within which messages are taken back.
    const attempts = record(queue, channel, { process: (number) => number === 200 && sleep(2200) });
    await untilEmpty(client, channel);
    assert.deepEqual(messagesOf(attempts), range(300));
  });
});

describe('a backlog does not starve the event loop', () => {
  const handlers = [
    ['synchronous handlers', 1, () => blockEventLoop(0.5)],
    ['handlers that resolve at once', 10, async () => blockEventLoop(0.5)],
    ['unlimited handlers', 0, () => blockEventLoop(0.5)],
  ];
  for (const [name, concurrency, process] of handlers) {
    it(`with ${name}`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      await publishAll(queue, channel, range(300));
      const attempts = record(queue, channel, { concurrency, process });
      let longestRun = 0;
      while (attempts.length < 300) {
        const before = attempts.length;
        await sleep(1);
        longestRun = Math.max(longestRun, attempts.length - before);
      }
      // A count, not a time: a slow machine only makes the runs shorter.
      assert.ok(longestRun <= 100, `${longestRun} handlers ran between two timers`);
    });
  }
});
