// A message that is put off spends no retry: by `RetryLater`, or because it does not fit its worker's schema.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { z } from 'zod';
import { fail, messagesOf, recordTyped, untilAttempts } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { logged } from '../support/logs.mjs';
import { connectQueue, openTyped } from '../support/queue.mjs';
import { addEntry, redisForFile, redisNow } from '../support/redis.mjs';
import { HOUR, MINUTE } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();

describe('RetryLater(0), again and again', { concurrency: true }, () => {
  for (const group of [undefined, 'a']) {
    it(`is slowed, counted and logged ${group ? 'in a group' : 'with no group'}`, async (t) => {
      const { queue, channel } = await openTyped(t, redis);
      const { id } = await channel.publish(1, { group });
      const starts = [];
      const attempts = recordTyped(channel, {
        process() {
          throw new RetryLater(starts.push(performance.now()) < 10 ? 0 : HOUR);
        },
      });
      await until(() => logged(queue.logs, 'warn', /put off 10 times in a row/).length > 0, 'a warning');

      assert.ok(starts[9] - starts[0] >= 1500, `ten runs in ${starts[9] - starts[0]} ms`);
      const { state, putOff, retried } = await channel.status(id);
      assert.deepEqual([state, putOff, retried, attempts.length], ['delayed', 10, 0, 10]);
      assert.ok((await queue.metrics()).includes(`put_off_total{channel="${channel.name}"} 10\n`));
    });
  }

  it('counts anew after a failure', async (t) => {
    const { channel } = await openTyped(t, redis, { maxRetries: 1 });
    const { id } = await channel.publish(1);
    const waits = [0, 0, undefined, HOUR];
    recordTyped(channel, {
      process() {
        throw new RetryLater(waits.shift() ?? fail());
      },
    });
    await until(async () => (await channel.status(id))?.state === 'delayed', 'the last wait');
    assert.equal((await channel.status(id)).putOff, 1);
  });
});

describe("a message that does not fit its worker's schema", { concurrency: true }, () => {
  const older = z.literal('mail');
  const newer = z.enum(['mail', 'sms']);

  it('waits, with its group behind it and no retry spent, for a worker with the newer schema', async (t) => {
    const { queue, channel } = await openTyped(t, redis, { schema: older });
    const next = (await connectQueue(t, { url: redis.url })).channel(channel.name, { schema: newer });
    const failures = [];
    queue.on('failed', (failure) => failures.push(failure));
    const { id } = await next.publish('sms', { group: 'a' });
    await next.publish('mail', { group: 'a' });

    const ofOlder = recordTyped(channel);
    await until(async () => (await channel.status(id)).putOff >= 2, 'it has been put off twice');
    await channel.unsubscribe();
    const ofNewer = recordTyped(next);

    await untilAttempts(ofNewer, 2);
    assert.deepEqual([messagesOf(ofOlder), messagesOf(ofNewer)], [[], ['sms', 'mail']]);
    assert.deepEqual([ofNewer[0].context.retried, failures], [0, []]);
    assert.equal(logged(queue.logs, 'warn', /is put off/).length, 1);
  });

  it('waits longer as time passes, is malformed after 15 minutes, and has them anew when replayed', async (t) => {
    const { queue, channel } = await openTyped(t, redis, { schema: older });
    const failures = [];
    queue.on('failed', ({ error, willRetry }) => failures.push([error.code, willRetry]));
    const now = await redisNow(redis.client);
    const misfitFor = (ms) =>
      addEntry(redis.client, channel.name, {
        content: '"sms"',
        options: '{"maxRetries":3}',
        misfitSince: `${now - ms}`,
      });
    const [waiting, overdue] = [await misfitFor(10 * MINUTE), await misfitFor(16 * MINUTE)];
    const untilDelayed = (id) => until(async () => (await channel.status(id)).dueAt, 'it is delayed');
    recordTyped(channel);

    assert.ok((await untilDelayed(waiting)) >= now + MINUTE);
    const [{ messageId, reason, error }] = await untilDead(queue, channel.name, 1);
    assert.deepEqual([messageId, reason, failures], [overdue, 'malformed', [['INVALID_MESSAGE', false]]]);
    assert.match(error, /does not fit the schema/);

    await channel.replay({ all: true });
    await untilDelayed(overdue);
  });
});
