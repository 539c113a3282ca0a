import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { serverForFile } from '../support/channel.mjs';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { untilPlain } from '../support/leftovers.mjs';
import { range } from '../support/lists.mjs';
import { openChannels, publishGrouped } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await serverForFile();

describe('a group', { concurrency: true }, () => {
  it('runs one at a time and in order over three instances, through retries and RetryLater', async (t) => {
    const channels = await openChannels(t, redis, 3);
    const groups = ['a', 'ab', 'a\0', '{a}', 'a w', '0001a'];
    const done = new Map(groups.map((group) => [group, []]));
    const [running, overlaps, postponed] = [new Set(), [], new Set()];
    recordStarts(channels, {
      concurrency: 4,
      async process(number, { group, retried, messageId }) {
        if (running.has(group)) overlaps.push(group);
        running.add(group);
        await nextTurn();
        running.delete(group);
        if (number % 5 === 0 && retried < 2) throw new Error('not yet');
        if (number % 7 === 0 && !postponed.has(messageId) && postponed.add(messageId))
          throw new RetryLater(3);
        done.get(group).push(number);
      },
    });
    const options = (number) => ({
      maxRetries: 2,
      backoff: { type: 'fixed', delay: number % 2 === 0 ? 0 : 4 },
    });
    await Promise.all(
      range(40).flatMap((number) =>
        groups.map((group) => channels[0].publish(number, { ...options(number), group })),
      ),
    );
    await channels[0].settled({ timeout: 20_000 });
    assert.deepEqual(
      [...done.values()],
      groups.map(() => range(40)),
    );
    assert.deepEqual(overlaps, []);
    await untilPlain(redis, channels[0]);
  });

  it('takes turns with the others, and with ungrouped messages', async (t) => {
    const [channel] = await openChannels(t, redis, 1, { readAhead: 0 });
    await publishGrouped(channel, ['a1', 'a2', 'a3', 'b1', 'c1', 'c2']);
    await Promise.all(['p1', 'p2'].map((message) => channel.publish(message)));
    const starts = recordStarts([channel]);
    await untilAttempts(starts, 8);
    assert.deepEqual(starts, ['a1', 'p1', 'b1', 'p2', 'c1', 'a2', 'c2', 'a3']);
  });

  it('waits for its retry, which shows as delayed, while others go on', async (t) => {
    const [channel] = await openChannels(t, redis);
    const [{ id }] = await publishGrouped(channel, ['a1', 'a2', 'b1'], {
      maxRetries: 1,
      backoff: { type: 'fixed', delay: HOUR },
    });
    const starts = recordStarts([channel], { process: (message) => assert.notEqual(message, 'a1') });
    await until(
      async () => (await channel.status(id)).state === 'delayed' && (await channel.groups()).length === 1,
      'the retry, and the end of the other group',
    );
    const [listed] = await channel.groups();
    const { rest, ...counts } = listed;
    assert.deepEqual(
      { ...counts, oldestWaitingMs: 0 },
      { group: 'a', waiting: 1, delayed: 1, active: 0, state: 'resting', oldestWaitingMs: 0 },
    );
    assert.deepEqual(rest, { cause: 'backoff', until: (await channel.status(id)).dueAt });
    assert.equal(await channel.cancel(id), 'removed');
    await untilAttempts(starts, 3);
    assert.deepEqual(starts, ['a1', 'b1', 'a2']);
  });

  for (const [how, end, expected] of [
    ['a replay, which goes first', (channel) => channel.replay({ all: true }), ['a1', 'b1', 'a1', 'a2']],
    ['a purge of it', (channel, id) => channel.purge([id]), ['a1', 'b1', 'a2']],
    ['a purge of all', (channel) => channel.purge({ all: true }), ['a1', 'b1', 'a2']],
  ]) {
    it(`is held by a dead letter until ${how}`, async (t) => {
      const [channel] = await openChannels(t, redis);
      await channel.configure({ groups: { onDead: 'hold' } });
      const alerts = [];
      channel.queue.on('alert', ({ kind, state }) => alerts.push(`${kind} ${state}`));
      const [{ id }] = await publishGrouped(channel, ['a1', 'a2', 'b1']);
      const starts = recordStarts([channel], { process: () => assert.ok(starts.length > 1) });
      await until(() => alerts.includes('heldGroups raised'), 'the alert');
      await until(async () => (await channel.groups()).length === 1, 'the other group ends');
      assert.deepEqual(
        (await channel.groups()).map(({ group, state }) => [group, state]),
        [['a', 'held']],
      );
      await end(channel, id);
      await channel.settled({ timeout: 20_000 });
      assert.deepEqual(starts, expected);
      await until(() => alerts.includes('heldGroups cleared'), 'the end of the alert');
    });
  }

  it('can be paused alone', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.pause({ group: 'a' });
    await publishGrouped(channel, ['a1', 'b1', 'b2']);
    const starts = recordStarts([channel]);
    await untilAttempts(starts, 2);
    await channel.resume({ group: 'a' });
    await untilAttempts(starts, 3);
    assert.deepEqual(starts, ['b1', 'b2', 'a1']);
  });

  it('is not freed by the late success of a message that was requeued', async (t) => {
    const [first, second] = await openChannels(t, redis, 2);
    const [{ id }] = await publishGrouped(first, ['a1', 'a2']);
    const [late, again] = [gate(), gate()];
    const before = recordStarts([first], { process: () => late.opened });
    await untilAttempts(before, 1);
    const stopped = first.unsubscribe();
    const after = recordStarts([second], { concurrency: 2, process: () => again.opened });
    assert.equal(await second.requeue([id]), 1);
    await untilAttempts(after, 1);
    late.open();
    await stopped;
    assert.deepEqual(
      (await second.waiting()).map(({ content }) => content),
      ['a2'],
    );
    again.open();
    await untilAttempts(after, 2);
    assert.deepEqual(after, ['a1', 'a2']);
  });
});

describe('priorities', { concurrency: true }, () => {
  it('run higher first and equals in order, around a plain backlog', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.publish('low', { priority: -1 });
    await channel.queue.publish(channel.name, 'host');
    await channel.publish('plain');
    for (const message of ['high 1', 'high 2']) await channel.publish(message, { priority: 5 });
    await channel.publish('top', { priority: 1000 });
    assert.equal((await channel.stats()).waiting, 6);
    const starts = recordStarts([channel]);
    await untilAttempts(starts, 6);
    assert.deepEqual(starts, ['top', 'high 1', 'high 2', 'host', 'plain', 'low']);
  });

  it('yield to order within a group, which has the priority of its head', async (t) => {
    const [channel] = await openChannels(t, redis, 1, { readAhead: 0 });
    await channel.publish('a1', { group: 'a', priority: -1 });
    await channel.publish('a2', { group: 'a', priority: 9 });
    await channel.publish('b1', { group: 'b' });
    const starts = recordStarts([channel]);
    await untilAttempts(starts, 3);
    assert.deepEqual(starts, ['b1', 'a1', 'a2']);
  });
});
