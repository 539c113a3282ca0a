// Every rest can be seen, with its end and its cause, and one that a handler asked for can be ended.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { serverForFile } from '../support/channel.mjs';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { openChannels, publishGrouped } from '../support/queue.mjs';
import { CHANGE_MS, DAY, HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

const redis = await serverForFile();

const rowOf = async (channel, group) => (await channel.groups()).find((row) => row.group === group);

async function untilQuiet(channel, starts, count) {
  await untilAttempts(starts, count);
  await until(async () => (await channel.stats()).active === 0, 'the outcomes');
}

function assertRest(rest, cause, length) {
  assert.equal(rest?.cause, cause);
  const left = rest.until - Date.now();
  assert.ok(left > length - 60_000 && left <= length + 1000, `${left} ms are left of ${length}`);
}

/** Subscribes with a handler that asks for a day's rest at the first attempt of each of `askers`. */
function restAt(channel, scope, askers) {
  const left = new Set(askers);
  return recordStarts([channel], {
    process(message) {
      if (left.delete(message)) throw new RetryLater(DAY, { scope });
    },
  });
}

describe("a group's rest", { concurrency: true }, () => {
  it('after a RetryLater shows in its row alone', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.pause({ group: 'b' });
    await publishGrouped(channel, ['a1', 'a2', 'b1']);
    await untilQuiet(channel, restAt(channel, 'group', ['a1']), 1);
    const { state, rest } = await rowOf(channel, 'a');
    assert.equal(state, 'resting');
    assertRest(rest, 'retryLater', DAY);
    assert.equal((await rowOf(channel, 'b')).rest, undefined);
    assert.equal((await channel.stats()).rest, undefined);
  });

  for (const concurrency of [1, 2]) {
    it(`is ended by resume from any instance, for that group alone, at concurrency ${concurrency}`, async (t) => {
      const [channel, operator] = await openChannels(t, redis, 2);
      await channel.configure({ groups: { concurrency } });
      await publishGrouped(channel, ['a1', 'b1']);
      const starts = restAt(channel, 'group', ['a1', 'b1']);
      await untilQuiet(channel, starts, 2);
      await publishGrouped(channel, ['a2']);
      await operator.resume({ group: 'a' });
      await untilQuiet(channel, starts, 4);
      // Above a concurrency of 1, a message that is put off may step aside.
      assert.deepEqual(concurrency === 1 ? starts.slice(2) : starts.slice(2).toSorted(), ['a1', 'a2']);
      assert.equal(await rowOf(channel, 'a'), undefined);
      assertRest((await rowOf(channel, 'b')).rest, 'retryLater', DAY);
    });
  }

  it('is listed when the group has no message, and holds up the next until resume', async (t) => {
    const [channel] = await openChannels(t, redis);
    const [{ id }] = await publishGrouped(channel, ['a1']);
    const starts = restAt(channel, 'group', ['a1']);
    await untilQuiet(channel, starts, 1);
    assert.equal(await channel.cancel(id), 'removed');
    const row = await rowOf(channel, 'a');
    assert.deepEqual([row?.state, row?.waiting, row?.delayed], ['resting', 0, undefined]);
    assertRest(row.rest, 'retryLater', DAY);

    await publishGrouped(channel, ['a2', 'b1']);
    await untilQuiet(channel, starts, 2);
    assert.deepEqual(starts, ['a1', 'b1']);
    await channel.resume({ group: 'a' });
    await untilQuiet(channel, starts, 3);
    assert.deepEqual(await channel.groups(), []);
  });

  it('for its rate shows, and resume does not end it', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.configure({ groups: { rate: { max: 1, per: HOUR } } });
    await publishGrouped(channel, ['a1', 'a2']);
    const starts = recordStarts([channel]);
    await untilQuiet(channel, starts, 1);
    await channel.resume({ group: 'a' });
    await sleep(CHANGE_MS);
    assert.deepEqual(starts, ['a1']);
    const { state, waiting, rest } = await rowOf(channel, 'a');
    assert.deepEqual([state, waiting], ['resting', 1]);
    assertRest(rest, 'rate', HOUR);
  });

  it('for a delay shows when the group has nothing else, and holds up no later message', async (t) => {
    const [channel] = await openChannels(t, redis);
    await publishGrouped(channel, ['a1'], { delay: HOUR });
    const row = await rowOf(channel, 'a');
    assert.deepEqual([row?.state, row?.waiting, row?.delayed], ['resting', 0, 1]);
    assertRest(row.rest, 'delay', HOUR);

    await publishGrouped(channel, ['a2']);
    const { state, waiting, delayed, rest } = await rowOf(channel, 'a');
    assert.deepEqual([state, waiting, delayed, rest], ['ready', 1, 1, undefined]);
  });
});

describe("a channel's rest", { concurrency: true }, () => {
  it('after a RetryLater shows in stats', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.publish('first');
    assert.equal((await channel.stats()).rest, undefined);
    await untilQuiet(channel, restAt(channel, 'channel', ['first']), 1);
    assertRest((await channel.stats()).rest, 'retryLater', DAY);
  });

  for (const [kind, options] of Object.entries({
    plain: {},
    grouped: { group: 'a' },
    prioritised: { priority: 3 },
  })) {
    it(`is ended by resume, and the ${kind} message that asked for it runs at once`, async (t) => {
      const [channel, operator] = await openChannels(t, redis, 2);
      await channel.publish('first', options);
      const starts = restAt(channel, 'channel', ['first']);
      await untilQuiet(channel, starts, 1);
      await channel.publish('second', options);
      await channel.publish('delayed by its publisher', { delay: HOUR });
      await operator.resume();
      await untilQuiet(channel, starts, 3);
      assert.deepEqual(starts.toSorted(), ['first', 'first', 'second']);
      const { rest, delayed } = await channel.stats();
      assert.deepEqual([rest, delayed], [undefined, 1]);
    });
  }

  it('for its rate shows, and resume does not end it', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.configure({ rate: { max: 1, per: HOUR } });
    await Promise.all([channel.publish(1), channel.publish(2)]);
    const starts = recordStarts([channel]);
    await untilQuiet(channel, starts, 1);
    await channel.resume();
    await sleep(CHANGE_MS);
    assert.deepEqual(starts, [1]);
    assertRest((await channel.stats()).rest, 'rate', HOUR);
  });

  it('shows no more once it is over', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.publish('first');
    const starts = recordStarts([channel], {
      process() {
        if (starts.length === 1) throw new RetryLater(50, { scope: 'channel' });
      },
    });
    await untilQuiet(channel, starts, 2);
    assert.equal((await channel.stats()).rest, undefined);
  });
});
