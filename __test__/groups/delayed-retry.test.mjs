// A grouped message that waits for its next attempt has one state, whichever call is asked.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { serverForFile } from '../support/channel.mjs';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { untilStatus } from '../support/inspect.mjs';
import { contentsOf } from '../support/lists.mjs';
import { openChannels, publishGrouped } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';

const redis = await serverForFile();

/** 'a1' has thrown once and waits for an hour, with 'a2' behind it. */
async function setBack(t, error = new Error('not yet')) {
  const [channel] = await openChannels(t, redis);
  const options = { maxRetries: 1, backoff: { type: 'fixed', delay: HOUR } };
  const [{ id }] = await publishGrouped(channel, ['a1', 'a2'], options);
  const starts = recordStarts([channel], {
    concurrency: 5,
    process() {
      if (starts.length === 1) throw error;
    },
  });
  const { dueAt } = await untilStatus(channel, id, { state: 'delayed' });
  return { channel, id, dueAt, starts };
}

for (const [what, error, cause, retried] of [
  ['in backoff', new Error('not yet'), 'backoff', 1],
  ['that is put off', new RetryLater(HOUR), 'retryLater', 0],
]) {
  describe(`a grouped message ${what}`, { concurrency: true }, () => {
    it('counts as delayed', async (t) => {
      const { channel } = await setBack(t, error);
      const { waiting, active, delayed } = await channel.stats();
      assert.deepEqual({ waiting, active, delayed }, { waiting: 1, active: 0, delayed: 1 });
    });

    it('is listed as delayed, and not as waiting', async (t) => {
      const { channel, id, dueAt } = await setBack(t, error);
      assert.deepEqual(
        (await channel.delayed()).map((row) => [
          row.messageId,
          row.content,
          row.group,
          row.retried,
          row.dueAt,
        ]),
        [[id, 'a1', 'a', retried, dueAt]],
      );
      assert.deepEqual(contentsOf(await channel.waiting()), ['a2']);
      assert.equal((await channel.message(id)).state, 'delayed');
    });

    it("shows in its group's row", async (t) => {
      const { channel, dueAt } = await setBack(t, error);
      const [{ state, waiting, active, delayed, rest }] = await channel.groups();
      assert.deepEqual(
        { state, waiting, active, delayed, rest },
        { state: 'resting', waiting: 1, active: 0, delayed: 1, rest: { until: dueAt, cause } },
      );
    });

    it('holds up its own group, and no other', async (t) => {
      const { channel, starts } = await setBack(t, error);
      await publishGrouped(channel, ['a3', 'b1', 'b2']);
      await untilAttempts(starts, 3);
      assert.deepEqual(starts, ['a1', 'b1', 'b2']);
    });

    it('runs first in its group after runDelayed', async (t) => {
      const { channel, id, starts } = await setBack(t, error);
      assert.equal(await channel.runDelayed([id]), 1);
      await untilAttempts(starts, 3);
      assert.deepEqual(starts, ['a1', 'a1', 'a2']);
    });

    it('lets its group go on after removeDelayed', async (t) => {
      const { channel, id, starts } = await setBack(t, error);
      assert.equal(await channel.removeDelayed([id]), 1);
      await untilAttempts(starts, 2);
      await channel.settled({ timeout: 20_000 });
      assert.deepEqual([starts, await channel.status(id), await channel.groups()], [['a1', 'a2'], null, []]);
    });
  });
}

describe('a grouped retry', { concurrency: true }, () => {
  for (const [how, select] of Object.entries({
    'as one of all': () => ({ all: true }),
    'by a search': () => ({ search: 'a1' }),
    'by the id of its listing': async (channel) => (await channel.delayed()).map(({ id }) => id),
  })) {
    it(`is run early ${how}`, async (t) => {
      const { channel, starts } = await setBack(t);
      assert.equal(await channel.runDelayed(await select(channel)), 1);
      await untilAttempts(starts, 3);
      assert.deepEqual(starts, ['a1', 'a1', 'a2']);
    });
  }

  it('that is run early in a paused group is waiting, at the head', async (t) => {
    const { channel, id } = await setBack(t);
    await channel.pause({ group: 'a' });
    assert.equal(await channel.runDelayed([id]), 1);
    assert.equal((await channel.status(id)).state, 'waiting');
    assert.deepEqual(contentsOf(await channel.waiting()), ['a1', 'a2']);
    const [row] = await channel.groups();
    assert.deepEqual([row.state, row.waiting, 'delayed' in row, 'rest' in row], ['paused', 2, false, false]);
  });

  it('that is cancelled lets its group go on', async (t) => {
    const { channel, id, starts } = await setBack(t);
    assert.equal(await channel.cancel(id), 'removed');
    await untilAttempts(starts, 2);
    assert.deepEqual([starts, (await channel.stats()).delayed], [['a1', 'a2'], 0]);
  });

  it('that is cleared counts once, and leaves no rest behind', async (t) => {
    const { channel, starts } = await setBack(t);
    assert.equal(await channel.clear(), 2);
    await publishGrouped(channel, ['a3']);
    await untilAttempts(starts, 2);
    assert.deepEqual(starts, ['a1', 'a3']);
  });
});
