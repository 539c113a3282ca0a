// What `status` tells of a message's past: its times, and its last attempts.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { channelsForFile } from '../support/channel.mjs';
import { fail, recordStarts } from '../support/handlers.mjs';
import { untilStatus } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const open = await channelsForFile();
const KINDS = { ungrouped: {}, grouped: { group: 'a' }, prioritised: { priority: 3 } };

/** Redis is on this machine, so its times compare with ours, but for rounding. */
function assertInOrder(...times) {
  assert.ok(
    times.every((time, at) => Number.isFinite(time) && (at === 0 || time >= times[at - 1] - 2)),
    `not times in order: ${times.map(String)}`,
  );
}

const failuresOf = ({ attempts }) => attempts?.map(({ error }) => error && /failure \d+/.exec(error)?.[0]);

function failNumbered(_, { retried }) {
  throw new Error(`failure ${retried}`);
}

describe('the times of a message', { concurrency: true }, () => {
  for (const [kind, options] of Object.entries({
    ...KINDS,
    delayed: { delay: HOUR },
    named: { id: 'job' },
    debounced: { debounce: { key: 'draft', wait: HOUR } },
  })) {
    it(`that is ${kind} and has not run are publishedAt alone`, async (t) => {
      const { channel } = await open(t);
      const before = Date.now();
      const { id } = await channel.publish('payload', options);
      const after = Date.now();
      for (const status of [await channel.status(id), await channel.message(id)]) {
        assertInOrder(before, status.publishedAt, after);
        assert.deepEqual(['endedAt' in status, 'attempts' in status], [false, false]);
      }
    });
  }

  it('that is cancelled have its end', async (t) => {
    const { channel } = await open(t, { keep: HOUR });
    const { id } = await channel.publish('payload');
    await sleep(10);
    const before = Date.now();
    await channel.cancel(id);
    const { state, publishedAt, endedAt, attempts } = await channel.status(id);
    assertInOrder(publishedAt, before, endedAt, Date.now());
    assert.deepEqual([state, attempts], ['cancelled', undefined]);
  });

  it('that is dead have its end, until it is replayed', async (t) => {
    const { channel } = await open(t);
    const { id } = await channel.publish('payload');
    const before = Date.now();
    recordStarts(channel, { process: fail });
    const dead = await untilStatus(channel, id, { state: 'dead' });
    assertInOrder(dead.publishedAt, before, dead.endedAt, Date.now());
    await channel.unsubscribe();
    await channel.replay([id]);
    const { state, publishedAt, endedAt } = await channel.status(id);
    assert.deepEqual([state, publishedAt, endedAt], ['waiting', dead.publishedAt, undefined]);
  });
});

describe('the attempts of a message', { concurrency: true }, () => {
  for (const [kind, options] of Object.entries(KINDS)) {
    it(`that is ${kind} and fails twice show before and after it succeeds`, async (t) => {
      const { channel } = await open(t, { keep: HOUR, maxRetries: 2 }, { instanceId: 7 });
      const before = Date.now();
      const { id } = await channel.publish('payload', options);
      const third = gate();
      const started = recordStarts(channel, {
        process: (message, context) => (context.retried < 2 ? failNumbered(message, context) : third.opened),
      });
      await until(() => started.length === 3, 'the third attempt');
      const running = await channel.status(id);
      assert.deepEqual(failuresOf(running), ['failure 0', 'failure 1']);
      assert.equal(running.endedAt, undefined);

      third.open();
      const done = await untilStatus(channel, id, { state: 'done' });
      const { publishedAt, endedAt, attempts } = done;
      assert.deepEqual(failuresOf(done), ['failure 0', 'failure 1', undefined]);
      assert.deepEqual(attempts.slice(0, 2), running.attempts);
      assert.deepEqual(
        attempts.map(({ instance }) => instance),
        ['7', '7', '7'],
      );
      assert.equal(publishedAt, running.publishedAt);
      for (const each of attempts) assertInOrder(before, publishedAt, each.startedAt, each.endedAt, endedAt);
      assertInOrder(...attempts.map((each) => each.endedAt), endedAt, Date.now());
      assert.deepEqual((await channel.message(id)).attempts, attempts);
    });

    it(`that is ${kind} are the last ten, with no keep`, async (t) => {
      const { channel } = await open(t, { maxRetries: 12 });
      const { id } = await channel.publish('payload', options);
      recordStarts(channel, { process: failNumbered });
      assert.deepEqual(
        failuresOf(await untilStatus(channel, id, { state: 'dead' })),
        range(10).map((at) => `failure ${at + 3}`),
      );
    });
  }

  it('span the time that the handler ran, and not its wait', async (t) => {
    const { channel } = await open(t, { keep: HOUR });
    const { id } = await channel.publish('payload');
    await sleep(100);
    const subscribedAt = Date.now();
    recordStarts(channel, { process: () => sleep(100) });
    const { attempts } = await untilStatus(channel, id, { state: 'done' });
    assert.equal(attempts?.length, 1);
    const [{ startedAt, endedAt }] = attempts;
    assertInOrder(subscribedAt, startedAt, endedAt - 90);
  });

  it("name each instance, in backoff and through the host's interface too", async (t) => {
    const { queue, channel, connect } = await open(t);
    const backoff = { type: 'fixed', delay: HOUR };
    const { id } = await queue.enqueue(channel.name, 'payload', { maxRetries: 5, backoff });
    for (const [at, instanceId] of [0, 'second'].entries()) {
      const worker = await connect({ instanceId });
      await channel.runDelayed({ all: true });
      worker.queue.subscribe(channel.name, { process: failNumbered });
      await untilStatus(channel, id, { state: 'delayed', retried: at + 1 });
      await worker.queue.close();
    }
    const status = await channel.status(id);
    assert.deepEqual(failuresOf(status), ['failure 0', 'failure 1']);
    assert.deepEqual(
      status.attempts.map(({ instance }) => instance),
      ['0', 'second'],
    );
  });

  it('keep only the start of a long error', async (t) => {
    const { channel } = await open(t);
    const { id } = await channel.publish('payload');
    recordStarts(channel, { process: () => Promise.reject(new Error(`failure 0 ${'é'.repeat(10_000)}`)) });
    const status = await untilStatus(channel, id, { state: 'dead' });
    assert.deepEqual(failuresOf(status), ['failure 0']);
    const [{ error }] = status.attempts;
    assert.ok(error.length <= 2000, `${error.length} characters`);
    assert.doesNotMatch(error, /\uFFFD/);
  });

  it('do not pass to the next message with its id', async (t) => {
    const { channel } = await open(t, { keep: HOUR, maxRetries: 1 });
    recordStarts(channel, {
      process: (message, { retried }) => (message === 'first' && retried === 0 ? fail() : message),
    });
    for (const [message, count] of Object.entries({ first: 2, second: 1 })) {
      await channel.publish(message, { id: 'job' });
      const { attempts } = await untilStatus(channel, 'job', { result: message });
      assert.equal(attempts?.length, count);
    }
  });
});
