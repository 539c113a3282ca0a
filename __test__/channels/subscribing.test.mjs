import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, messagesOf, recordTyped, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { createQueue, openTyped, queueError } from '../support/queue.mjs';
import { redisForFile } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const publishEach = (channel, messages, options) =>
  Promise.all(messages.map((message) => channel.publish(message, options)));

describe('subscribe', { concurrency: true }, () => {
  it('throws for a channel that has a handler, of either interface', async (t) => {
    const { queue, channel } = await openTyped(t, redis);
    const event = { process() {} };
    const refused = queueError('INVALID_ARGUMENT', 'has a handler already', channel.name);
    channel.subscribe(event);
    assert.throws(() => channel.subscribe(event), refused);
    assert.throws(() => queue.channel(channel.name).subscribe({ process() {} }), refused);
    await channel.unsubscribe();
    queue.subscribe(channel.name, event);
    assert.throws(() => channel.subscribe(event), refused);
  });

  it('takes an instance of a class, with fields of its own', async (t) => {
    const { channel } = await openTyped(t, redis, { keep: HOUR });
    class Doubler {
      factor = 2;
      process(number) {
        return number * this.factor;
      }
    }
    channel.subscribe(new Doubler());
    assert.equal(await channel.result((await channel.publish(4)).id), 8);
  });
});

describe('unsubscribe', { concurrency: true }, () => {
  it('resolves when its handlers have finished, and leaves the rest to the next', async (t) => {
    const { channel } = await openTyped(t, redis);
    const finish = gate();
    const events = [];
    const first = recordTyped(channel, { process: () => finish.opened.then(() => events.push('finished')) });
    await publishEach(channel, range(3));
    await untilAttempts(first, 1);
    const calls = range(2).map(() => channel.unsubscribe().then(() => events.push('unsubscribed')));
    await until(async () => (await channel.stats()).waiting === 2, 'the release');
    finish.open();
    await Promise.all(calls);
    assert.deepEqual(events, ['finished', 'unsubscribed', 'unsubscribed']);

    const second = recordTyped(channel);
    await channel.settled();
    assert.deepEqual([messagesOf(first), messagesOf(second)], [[0], [1, 2]]);
  });

  it('needs no subscription and no connection', async (t) => {
    const { channel } = await openTyped(t, redis);
    assert.equal(await channel.unsubscribe(), undefined);
    const unconnected = createQueue(t, { url: redis.url }).channel('mail');
    unconnected.subscribe({ process() {} });
    await unconnected.unsubscribe();
    unconnected.subscribe({ process() {} });
  });

  for (const isWrapped of [false, true]) {
    it(`rejects in each handler that awaits it${isWrapped ? ', inside a middleware' : ''}`, async (t) => {
      const { queue, channel } = await openTyped(t, redis);
      if (isWrapped) queue.use(async (_, next) => await next());
      const both = gate();
      const codes = [];
      const attempts = recordTyped(channel, {
        concurrency: 2,
        async process() {
          await both.opened;
          await channel.unsubscribe().catch(({ code }) => codes.push(code));
        },
      });
      await publishEach(channel, range(2));
      await untilAttempts(attempts, 2);
      both.open();
      await until(() => codes.length === 2, 'both refusals');
      assert.deepEqual(codes, ['AWAITED_IN_HANDLER', 'AWAITED_IN_HANDLER']);
      await channel.settled();
      assert.doesNotThrow(() => channel.subscribe({ process() {} }));
    });
  }

  it("can be awaited by another channel's handler", async (t) => {
    const { queue, channel } = await openTyped(t, redis);
    const control = queue.channel(`${channel.name}-control`, { keep: HOUR });
    const finish = gate();
    const attempts = recordTyped(channel, { process: () => finish.opened });
    control.subscribe({ process: async () => (await channel.unsubscribe(), 'stopped') });
    await channel.publish(1);
    await untilAttempts(attempts, 1);
    const { id } = await control.publish(1);
    await assert.rejects(control.result(id, { timeout: 200 }), queueError('TIMEOUT'));
    finish.open();
    assert.equal(await control.result(id), 'stopped');
  });
});

describe('settled', { concurrency: true }, () => {
  it('waits for publishes on their way, for retries and for follow-ups, but not for what is not due', async (t) => {
    const { channel } = await openTyped(t, redis, { maxRetries: 1 });
    const attempts = recordTyped(channel, {
      process: (number, { retried }) => (retried === 0 ? fail() : number < 2 && channel.publish(number + 1)),
    });
    void channel.publish('later', { delay: HOUR });
    void channel.publish(0);
    await channel.settled();
    assert.deepEqual(messagesOf(attempts), [0, 0, 1, 1, 2, 2]);
  });

  it('times out while a message waits, or runs on another instance', async (t) => {
    const { channel } = await openTyped(t, redis);
    await channel.publish(1);
    await assert.rejects(channel.settled({ timeout: 50 }), queueError('TIMEOUT'));
    const finish = gate();
    const other = (await openTyped(t, redis)).queue.channel(channel.name);
    await untilAttempts(recordTyped(other, { process: () => finish.opened }), 1);
    await assert.rejects(channel.settled({ timeout: 50 }), queueError('TIMEOUT'));
    finish.open();
    await channel.settled();
  });
});

describe('a change of messages', { concurrency: true }, () => {
  const pick = ({ waiting, active, delayed, dead }) => ({ waiting, active, delayed, dead });

  it('takes a list or { all: true }, and nothing else', async (t) => {
    const { channel } = await openTyped(t, redis);
    channel.subscribe({ process: fail });
    const dead = await publishEach(channel, range(3));
    await channel.settled();
    await channel.unsubscribe();
    const delayed = await publishEach(channel, range(3), { delay: HOUR });

    for (const method of ['replay', 'purge', 'requeue', 'runDelayed', 'removeDelayed']) {
      for (const ids of [
        undefined,
        null,
        dead[0].id,
        {},
        { all: false },
        { all: 1 },
        { all: true, group: 'a' },
      ]) {
        await assert.rejects(channel[method](ids), queueError('INVALID_ARGUMENT', '{ all: true }'));
      }
      await channel[method]([]);
    }
    assert.deepEqual(pick(await channel.stats()), { waiting: 0, active: 0, delayed: 3, dead: 3 });

    assert.equal(await channel.purge([dead[0].id]), 1);
    assert.equal(await channel.removeDelayed([delayed[0].id]), 1);
    await channel.replay({ all: true });
    assert.equal(await channel.runDelayed({ all: true }), 2);
    assert.deepEqual(pick(await channel.stats()), { waiting: 4, active: 0, delayed: 0, dead: 0 });
  });

  it('releases every held message for requeue({ all: true })', async (t) => {
    const { channel } = await openTyped(t, redis);
    const finish = gate();
    const attempts = recordTyped(channel, { concurrency: 2, process: () => finish.opened });
    await publishEach(channel, range(2));
    await untilAttempts(attempts, 2);
    await channel.pause();
    assert.equal((await channel.pending()).length, 2);
    assert.equal(await channel.requeue({ all: true }), 2);
    finish.open();
    await channel.resume();
    await channel.settled();
    assert.deepEqual(messagesOf(attempts).toSorted(), [0, 0, 1, 1]);
  });
});
