// Bounds count delayed messages too, and refuse only publishes: never what the channel already has.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { serverForFile } from '../support/channel.mjs';
import { fail, never, recordStarts, untilAttempts } from '../support/handlers.mjs';
import { untilStatus } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { openChannels, publishGrouped, queueError } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';

const redis = await serverForFile();
const isFull = queueError('QUEUE_FULL');

const publishMany = (channel, count, options) =>
  Promise.all(range(count).map((number) => channel.publish(number, options)));

/** Makes a dead letter, and leaves the channel with no subscriber. */
async function makeDead(channel, message, options) {
  const { id } = await channel.publish(message, options);
  channel.subscribe({ process: fail });
  await untilStatus(channel, id, { state: 'dead' });
  await channel.unsubscribe();
}

async function startsOf(channel, count) {
  const starts = recordStarts([channel]);
  await untilAttempts(starts, count);
  return starts;
}

describe("a group's maxLen", { concurrency: true }, () => {
  for (const [what, optionsOf] of Object.entries({
    'due at once': () => ({ delay: 1 }),
    'due in an hour': () => ({ delay: HOUR }),
    debounced: (number) => ({ debounce: { key: `draft ${number}`, wait: HOUR } }),
    'waiting and delayed by turns': (number) => ({ delay: (number % 2) * HOUR }),
  })) {
    it(`counts messages that are ${what}`, async (t) => {
      const [channel] = await openChannels(t, redis);
      await channel.configure({ groups: { maxLen: 10 } });
      const answers = await Promise.allSettled(
        range(200).map((number) => channel.publish(number, { ...optionsOf(number), group: 'a' })),
      );
      const refused = answers.filter(({ status }) => status === 'rejected');
      assert.equal(200 - refused.length, 10);
      for (const { reason } of refused) queueError('QUEUE_FULL', /group/)(reason);
      await publishGrouped(channel, ['b1'], { delay: HOUR });
      const { waiting, delayed } = await channel.stats();
      assert.equal(waiting + delayed, 11);
    });
  }

  it('of its own has room again when a delayed message is removed', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.configure({ maxLen: 2 }, { group: 'a' });
    const [{ id }] = await publishGrouped(channel, ['a1', 'a2'], { delay: HOUR });
    await assert.rejects(publishGrouped(channel, ['a3']), isFull);
    await channel.removeDelayed([id]);
    await publishGrouped(channel, ['a3']);
    await assert.rejects(publishGrouped(channel, ['a4']), isFull);
  });

  it('refuses no new payload for a debounced message', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.configure({ groups: { maxLen: 1 } });
    const options = { group: 'a', debounce: { key: 'draft', wait: HOUR } };
    const { id } = await channel.publish(1, options);
    assert.deepEqual(await channel.publish(2, options), { id, duplicate: true });
  });
});

describe('a replay', { concurrency: true }, () => {
  it('frees a held group that fills the channel, behind an older dead letter', async (t) => {
    const [channel] = await openChannels(t, redis, 1, { maxLen: 3 });
    await channel.configure({ groups: { onDead: 'hold' } });
    await makeDead(channel, 'older');
    await makeDead(channel, 'a1', { group: 'a' });
    await publishGrouped(channel, ['a2', 'a3', 'a4']);
    await assert.rejects(channel.publish('one too many'), isFull);

    assert.deepEqual(await channel.replay({ all: true }), { replayed: 2, remaining: 0 });
    const starts = await startsOf(channel, 5);
    assert.deepEqual(
      starts.filter((message) => message !== 'older'),
      ['a1', 'a2', 'a3', 'a4'],
    );
  });

  it('frees a held group whose dead letter has an id that is in use again', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.configure({ groups: { onDead: 'hold' } });
    await makeDead(channel, 'first', { group: 'a', id: 'sync' });
    assert.equal((await channel.publish('second', { group: 'a', id: 'sync' })).duplicate, false);

    assert.deepEqual(await channel.replay({ all: true }), { replayed: 1, remaining: 0 });
    assert.equal((await channel.publish('third', { group: 'a', id: 'sync' })).duplicate, true);
    assert.deepEqual(await startsOf(channel, 2), ['first', 'second']);
    await channel.settled({ timeout: 20_000 });
    assert.equal((await channel.publish('fourth', { group: 'a', id: 'sync' })).duplicate, false);
  });

  for (const [kind, options] of Object.entries({ ungrouped: {}, grouped: { group: 'a' } })) {
    it(`leaves a dead letter that is ${kind} and holds nothing, while its id is in use`, async (t) => {
      const [channel] = await openChannels(t, redis);
      await makeDead(channel, 'first', { ...options, id: 'sync' });
      await channel.publish('second', { ...options, id: 'sync' });
      assert.deepEqual(await channel.replay({ all: true }), { replayed: 0, remaining: 1, idInUse: 1 });
    });

    it(`of a message that is ${kind} goes past every bound, and evicts nothing`, async (t) => {
      const [channel] = await openChannels(t, redis);
      await makeDead(channel, 'dead', options);
      await publishMany(channel, 6, options);
      await channel.configure({ maxLen: 2, overflow: 'drop', groups: { maxLen: 2 } });
      assert.deepEqual(await channel.replay({ all: true }), { replayed: 1, remaining: 0 });
      assert.deepEqual(await startsOf(channel, 7), [...range(6), 'dead']);
    });
  }
});

describe('in a channel that is far past its maxLen', { concurrency: true }, () => {
  /** A paused group overfills it, so no room will come. */
  async function overfill(channel) {
    await channel.pause({ group: 'paused' });
    await publishMany(channel, 150, { group: 'paused' });
    await channel.configure({ maxLen: 5 });
  }

  for (const [kind, options] of Object.entries({ ungrouped: {}, grouped: { group: 'a' } })) {
    it(`runDelayed runs messages that are ${kind}`, async (t) => {
      const [channel] = await openChannels(t, redis);
      await publishMany(channel, 3, { ...options, delay: HOUR });
      await overfill(channel);
      assert.equal(await channel.runDelayed({ all: true }), 3);
      assert.deepEqual(await startsOf(channel, 3), range(3));
    });

    it(`a message that is ${kind} falls due, and so does its retry`, async (t) => {
      const [channel] = await openChannels(t, redis);
      const backoff = { type: 'fixed', delay: 10 };
      await channel.publish('due', { ...options, delay: 500, maxRetries: 1, backoff });
      await overfill(channel);
      const starts = recordStarts([channel], { process: (_, { retried }) => retried || fail() });
      await untilAttempts(starts, 2);
      assert.deepEqual(starts, ['due', 'due']);
    });
  }
});

describe('at twice maxLen, waiting, active and delayed together', { concurrency: true }, () => {
  for (const overflow of ['reject', 'drop', 'dead-letter']) {
    it(`no publish adds a message, with an overflow of ${overflow}`, async (t) => {
      const [channel] = await openChannels(t, redis, 1, { maxLen: 4, overflow });
      await publishMany(channel, 4);
      const [{ id }] = await publishMany(channel, 4, { delay: HOUR });
      // That leaves room among the delayed ones, which must not count.
      await channel.runDelayed([id]);
      const starts = recordStarts([channel], { process: never });
      await untilAttempts(starts, 1);

      const debounce = { key: 'draft', wait: HOUR };
      for (const options of [{ delay: HOUR }, { debounce }, { group: 'a' }, { priority: 3 }])
        await assert.rejects(channel.publish('more', options), isFull, JSON.stringify(options));
      // A plain one may still push out the oldest.
      if (overflow === 'reject') await assert.rejects(channel.publish('more'), isFull);
      else await channel.publish('more');
      const { waiting, active, delayed, dead } = await channel.stats();
      assert.deepEqual([waiting + active + delayed, dead], [8, overflow === 'dead-letter' ? 1 : 0]);
    });

    it(`a plain one is refused while over maxLen are delayed, with an overflow of ${overflow}`, async (t) => {
      const [channel] = await openChannels(t, redis, 1, { overflow });
      await publishMany(channel, 3);
      await publishMany(channel, 5, { delay: HOUR });
      await channel.configure({ maxLen: 4 });
      await assert.rejects(channel.publish('more'), isFull);
      const { waiting, delayed, dead } = await channel.stats();
      assert.deepEqual({ waiting, delayed, dead }, { waiting: 3, delayed: 5, dead: 0 });
    });
  }
});
