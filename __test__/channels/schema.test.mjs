import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import * as v from 'valibot';
import { z } from 'zod';
import { messagesOf, recordTyped } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { createQueue, openTyped, queueError } from '../support/queue.mjs';
import { keysOfChannel, redisForFile, storedMessages, uniqueChannel } from '../support/redis.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const toDate = (text) => new Date(text);
const isPositive = async (count) => count > 0;

const SCHEMAS = {
  zod: z.object({
    at: z.string().transform(toDate),
    lines: z.array(z.object({ count: z.number().positive() })),
  }),
  'asynchronous zod': z.object({
    at: z.string().transform(toDate),
    lines: z.array(z.object({ count: z.number().refine(isPositive) })),
  }),
  valibot: v.object({
    at: v.pipe(v.string(), v.transform(toDate)),
    lines: v.array(v.object({ count: v.pipe(v.number(), v.minValue(1)) })),
  }),
  'asynchronous valibot': v.objectAsync({
    at: v.pipe(v.string(), v.transform(toDate)),
    lines: v.arrayAsync(v.objectAsync({ count: v.pipeAsync(v.number(), v.checkAsync(isPositive)) })),
  }),
};
const GOOD = { at: '2030-01-02T03:04:05.000Z', lines: [{ count: 1 }] };
const BAD = { ...GOOD, lines: [{ count: 1 }, { count: 0 }] };

/** Takes numbers from 0, once `wait` has resolved. */
const slowSchema = (wait) =>
  v.pipeAsync(
    v.number(),
    v.checkAsync(async (number) => (await wait(number), number >= 0)),
  );

for (const [name, schema] of Object.entries(SCHEMAS)) {
  describe(`a schema of ${name}`, { concurrency: true }, () => {
    it('refuses a publish with the path, and stores nothing', async (t) => {
      const { channel } = await openTyped(t, redis, { schema });
      await assert.rejects(channel.publish(BAD), queueError('INVALID_MESSAGE', 'lines.1.count: '));
      assert.deepEqual(await keysOfChannel(redis.client, channel.name), []);
    });

    it('stores the input, and gives the handler the output', async (t) => {
      const { channel } = await openTyped(t, redis, { schema });
      await channel.publish({ ...GOOD, unknown: true });
      assert.deepEqual(await storedMessages(redis.client, channel.name), [{ ...GOOD, unknown: true }]);
      const attempts = recordTyped(channel);
      await channel.settled();
      assert.deepEqual(messagesOf(attempts), [{ ...GOOD, at: new Date(GOOD.at) }]);
    });

    it("keeps another producer's misfit from the handler, and says why", async (t) => {
      const { queue, channel } = await openTyped(t, redis, { schema });
      const attempts = recordTyped(channel);
      await queue.publish(channel.name, BAD);
      await until(() => logged(queue.logs, 'warn', /is put off.*lines\.1\.count: /).length > 0, 'a warning');
      assert.deepEqual(attempts, []);
    });

    it('refuses a publish before connect, and leaves no rejection unhandled', async (t) => {
      const channel = createQueue(t, { url: redis.url }).channel(uniqueChannel(), { schema });
      await assert.rejects(channel.publish(BAD), queueError('NOT_CONNECTED'));
      await new Promise(setImmediate);
    });
  });
}

describe('a schema', { concurrency: true }, () => {
  it('sees a publish as its handler will, after JSON', async (t) => {
    const { channel } = await openTyped(t, redis, { schema: z.object({ at: z.date() }) });
    await assert.rejects(
      channel.publish({ at: new Date() }),
      queueError('INVALID_MESSAGE', 'at: ', 'string'),
    );
  });

  it('that throws refuses a publish, and fails an attempt, which is retried', async (t) => {
    let failuresLeft = 2;
    const schema = slowSchema(() => failuresLeft-- > 0 && Promise.reject(new Error('no database')));
    const { queue, channel } = await openTyped(t, redis, { schema });
    await assert.rejects(channel.publish(1), queueError('INVALID_MESSAGE', 'no database'));
    await queue.publish(channel.name, 2, { maxRetries: 1 });
    const attempts = recordTyped(channel);
    await channel.settled();
    assert.deepEqual(
      attempts.map(({ message, context }) => [message, context.retried]),
      [[2, 1]],
    );
  });

  it("of another channel, which a handler's publish fails, is an ordinary failure", async (t) => {
    const { queue, channel } = await openTyped(t, redis, { schema: z.number(), maxRetries: 1 });
    const next = queue.channel(uniqueChannel(), { schema: z.string() });
    const attempts = recordTyped(channel, { process: (number) => next.publish(number) });
    await channel.publish(1);
    const [{ reason }] = await untilDead(queue, channel.name, 1);
    assert.notEqual(reason, 'malformed');
    assert.equal(attempts.length, 2);
  });
});

describe('an asynchronous schema', { concurrency: true }, () => {
  it('keeps the order of publishes through both interfaces, and holds up no other channel', async (t) => {
    const gates = range(4).map(gate);
    const { queue, channel } = await openTyped(t, redis, { schema: slowSchema((at) => gates[at]?.opened) });
    const published = Promise.allSettled([
      ...[0, 1, -1, 2].map((number) => channel.publish(number)),
      queue.publish(channel.name, 'host'),
      channel.publish(3),
    ]);
    for (const { open } of gates.toReversed()) {
      await queue.publish(uniqueChannel(), 'elsewhere');
      open();
    }
    const refused = (await published).flatMap(({ status }, at) => (status === 'rejected' ? at : []));
    assert.deepEqual(refused, [2]);
    assert.deepEqual(await storedMessages(redis.client, channel.name), [0, 1, 2, 'host', 3]);
  });

  it('is waited for by close', async (t) => {
    const checked = gate();
    const { queue, channel } = await openTyped(t, redis, { schema: slowSchema(() => checked.opened) });
    const published = channel.publish(1);
    const closed = queue.close();
    await channel.stats();
    checked.open();
    await Promise.all([published, closed]);
    assert.deepEqual(await storedMessages(redis.client, channel.name), [1]);
  });

  it('is waited for by settled, within its timeout', async (t) => {
    const checked = gate();
    const { queue, channel } = await openTyped(t, redis, { schema: slowSchema(() => checked.opened) });
    const attempts = recordTyped(channel);
    void channel.publish(1);
    const settled = channel.settled();
    await assert.rejects(channel.settled({ timeout: 100 }), queueError('TIMEOUT'));
    await queue.channel(uniqueChannel()).settled();
    checked.open();
    await settled;
    assert.deepEqual(messagesOf(attempts), [1]);
  });
});
