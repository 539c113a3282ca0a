import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { fail, record, untilAttempts } from '../../support/handlers.mjs';
import { untilDelayed } from '../../support/inspect.mjs';
import { contentsOf, range } from '../../support/lists.mjs';
import { openChannel, publishAll, queueError } from '../../support/queue.mjs';
import { keysOfDelays, redisForFile, redisNow, storedMessages } from '../../support/redis.mjs';
import { HOUR } from '../../support/times.mjs';

const redis = await redisForFile();
const { client } = redis;

async function withDelayed(t, count, options) {
  const { queue, channel } = await openChannel(t, redis, options);
  const results = await Promise.all(
    range(count).map((number) => queue.enqueue(channel, number, { delay: HOUR })),
  );
  return { queue, channel, ids: results.map(({ id }) => id) };
}

describe('delayed', { concurrency: true }, () => {
  it('lists the soonest first, each with its due time', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const before = await redisNow(client);
    await queue.publish(channel, 'second', { delay: 2 * HOUR });
    const { id } = await queue.enqueue(channel, { first: [] }, { delay: HOUR });
    const [{ dueAt, ...first }, second] = await queue.delayed(channel);
    assert.deepEqual(first, { id, messageId: id, content: { first: [] }, retried: 0 });
    assert.ok(dueAt >= before + HOUR && dueAt <= (await redisNow(client)) + HOUR + 1);
    assert.equal(second.content, 'second');
  });

  it('pages through messages that are due at one instant', async (t) => {
    const { queue, channel } = await withDelayed(t, 250);
    const pages = [await queue.delayed(channel)];
    while (pages.at(-1).length > 0)
      pages.push(await queue.delayed(channel, { after: pages.at(-1).at(-1).id }));
    assert.deepEqual(
      pages.map(({ length }) => length),
      [100, 100, 50, 0],
    );
    assert.deepEqual(contentsOf(pages.flat()), range(250));
  });

  it('cuts long content at maxContentBytes', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await queue.publish(channel, 'abcdefgh', { delay: HOUR });
    const [{ content, truncated }] = await queue.delayed(channel, { maxContentBytes: 4 });
    assert.deepEqual([content, truncated], ['"abc', true]);
  });

  it('shows in stats, the metrics and the list of channels', async (t) => {
    const { queue, channel } = await withDelayed(t, 3);
    assert.equal((await queue.stats(channel)).delayed, 3);
    assert.match(await queue.metrics(), new RegExp(`digiforce_queue_delayed{channel="${channel}"} 3\n`));
    assert.ok((await queue.channels()).includes(channel));
  });
});

describe('runDelayed and removeDelayed', { concurrency: true }, () => {
  it('take only the given ids: none for an empty list, and each once', async (t) => {
    const { queue, channel, ids } = await withDelayed(t, 5);
    assert.deepEqual([await queue.runDelayed(channel, []), await queue.removeDelayed(channel, [])], [0, 0]);
    assert.equal(await queue.runDelayed(channel, [ids[1], ids[1]]), 1);
    assert.equal(await queue.removeDelayed(channel, [ids[1], ids[3], ids[3]]), 1);
    assert.deepEqual(await storedMessages(client, channel), [1]);
    assert.deepEqual(contentsOf(await queue.delayed(channel)), [0, 2, 4]);
  });

  for (const [method, stored] of [
    ['runDelayed', range(600)],
    ['removeDelayed', []],
  ]) {
    it(`${method} takes them all, and leaves nothing behind`, async (t) => {
      const { queue, channel } = await withDelayed(t, 600);
      assert.deepEqual(
        [await queue[method](channel, { all: true }), await queue[method](channel, { all: true })],
        [600, 0],
      );
      assert.deepEqual(await storedMessages(client, channel), stored);
      assert.deepEqual(await keysOfDelays(client, channel), []);
    });

    it(`${method} refuses wrong ids, and never takes them for "all"`, async (t) => {
      const { queue, channel, ids } = await withDelayed(t, 2);
      for (const wrong of [undefined, ids[0], null, {}, [ids[0], 5]]) {
        await assert.rejects(
          queue[method](channel, wrong),
          queueError('INVALID_ARGUMENT', /id/),
          inspect(wrong),
        );
      }
      assert.equal((await queue.stats(channel)).delayed, 2);
    });
  }

  it('runDelayed hastens a retry, which keeps its messageId and count', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { id } = await queue.enqueue(channel, 1, {
      maxRetries: 1,
      backoff: { type: 'fixed', delay: HOUR },
    });
    const attempts = record(queue, channel, { process: fail });
    const [waiting] = await untilDelayed(queue, channel, 1);
    assert.equal(await queue.runDelayed(channel, [waiting.id]), 1);
    await untilAttempts(attempts, 2);
    assert.deepEqual([attempts[1].context.messageId, attempts[1].context.retried], [id, 1]);
  });

  it('runDelayed ends though the messages are delayed again at once', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const options = { delay: HOUR, maxRetries: 1000, backoff: { type: 'fixed', delay: HOUR } };
    await publishAll(queue, channel, range(600), options);
    record(queue, channel, { concurrency: 0, process: fail });
    assert.equal(await queue.runDelayed(channel, { all: true }), 600);
  });
});
