// Groups and priorities, with each thing that a channel can do besides.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { serverForFile } from '../support/channel.mjs';
import { fail, recordStarts, untilAttempts } from '../support/handlers.mjs';
import { untilStatus } from '../support/inspect.mjs';
import { contentsOf, range } from '../support/lists.mjs';
import { seriesOf } from '../support/prometheus.mjs';
import { openChannels, publishGrouped, queueError } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';
import { aborted, gate, until } from '../support/wait.mjs';

const redis = await serverForFile();
const SOON = { timeout: 20_000 };
const untilStat = (channel, name, value) =>
  until(async () => (await channel.stats())[name] === value, `${name} to be ${value}`);

describe('a group works with', { concurrency: true }, () => {
  it('a delay: the message joins when it is due, and waits its turn', async (t) => {
    const [channel] = await openChannels(t, redis);
    await publishGrouped(channel, ['a3'], { delay: HOUR, priority: 3 });
    await publishGrouped(channel, ['a1']);
    await publishGrouped(channel, ['a2'], { delay: 1 });
    const held = gate();
    const starts = recordStarts([channel], { concurrency: 5, process: () => held.opened });
    await untilStat(channel, 'delayed', 1);
    const [{ group, priority }] = await channel.delayed();
    assert.deepEqual({ group, priority }, { group: 'a', priority: 3 });
    assert.equal(await channel.runDelayed({ all: true }), 1);
    await publishGrouped(channel, ['b1']);
    await untilAttempts(starts, 2);
    assert.deepEqual(starts, ['a1', 'b1']);
    held.open();
    await untilAttempts(starts, 4);
    assert.deepEqual(starts, ['a1', 'b1', 'a2', 'a3']);
  });

  it('backoff: with a concurrency above 1 the retry steps aside, and keeps its priority', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.configure({ groups: { concurrency: 2 } });
    const retrying = { maxRetries: 1, backoff: { type: 'fixed', delay: HOUR }, priority: 2 };
    await publishGrouped(channel, ['a1', 'a2', 'a3'], retrying);
    const seen = [];
    recordStarts([channel], {
      process(message, { retried, priority, group }) {
        seen.push(`${message} ${group} ${priority} ${retried}`);
        if (seen.length === 1) fail();
      },
    });
    await untilAttempts(seen, 3);
    await untilStat(channel, 'delayed', 1);
    await channel.runDelayed({ all: true });
    await untilAttempts(seen, 4);
    assert.deepEqual(seen, ['a1 a 2 0', 'a2 a 2 0', 'a3 a 2 0', 'a1 a 2 1']);
  });

  it('dedupe, id and debounce', async (t) => {
    const [channel] = await openChannels(t, redis);
    for (const [message, options] of [
      ['a1', { dedupe: { key: 'k', ttl: HOUR } }],
      ['a2', { id: 'own' }],
      ['a3', { debounce: { key: 'k', wait: HOUR } }],
    ]) {
      const [first, second] = await publishGrouped(channel, [message, `${message} again`], options);
      assert.deepEqual([first.duplicate, second], [false, { id: first.id, duplicate: true }]);
    }
    await channel.runDelayed({ all: true });
    assert.equal((await channel.groups())[0].waiting, 3);
    const held = gate();
    const starts = recordStarts([channel], { process: (message) => message === 'a2' && held.opened });
    await untilAttempts(starts, 2);
    assert.equal((await channel.publish('running', { id: 'own' })).duplicate, true);
    held.open();
    await channel.settled(SOON);
    assert.deepEqual(starts, ['a1', 'a2', 'a3 again']);
    assert.equal((await channel.publish('a4', { id: 'own', group: 'a' })).duplicate, false);
  });

  it('status, progress and a kept result, through a retry', async (t) => {
    const [channel] = await openChannels(t, redis);
    const [{ id }] = await publishGrouped(channel, ['a1'], { priority: -4, keep: HOUR, maxRetries: 1 });
    const line = { group: 'a', priority: -4 };
    await untilStatus(channel, id, { ...line, state: 'waiting' });
    const held = gate();
    recordStarts([channel], {
      async process(_, { retried, progress }) {
        if (retried === 0) fail();
        progress('half');
        await held.opened;
        return 'whole';
      },
    });
    await untilStatus(channel, id, { ...line, state: 'active', retried: 1, progress: 'half' });
    const [{ messageId, group }] = await channel.pending();
    assert.deepEqual([messageId, group], [id, 'a']);
    held.open();
    assert.equal(await channel.result(id), 'whole');
    await untilStatus(channel, id, { ...line, state: 'done' });
  });

  it('cancel, of a waiting and of a running message', async (t) => {
    const [channel] = await openChannels(t, redis);
    const [first, second] = await publishGrouped(channel, ['a1', 'a2', 'a3'], { keep: HOUR, maxRetries: 5 });
    const starts = recordStarts([channel], {
      concurrency: 3,
      process: (message, { signal }) => message === 'a1' && aborted(signal).then(fail),
    });
    await untilAttempts(starts, 1);
    assert.equal(await channel.cancel(second.id), 'removed');
    assert.equal(await channel.cancel(first.id), 'signalled');
    await channel.settled(SOON);
    assert.deepEqual(starts, ['a1', 'a3']);
    for (const { id } of [first, second]) await untilStatus(channel, id, { state: 'cancelled', group: 'a' });
  });

  it('cancel, which does not cost the group its turn', async (t) => {
    const [channel] = await openChannels(t, redis);
    const [, { id }] = await publishGrouped(channel, ['a1', 'a2', 'b1']);
    await channel.cancel(id);
    const starts = recordStarts([channel]);
    await untilAttempts(starts, 2);
    assert.deepEqual(starts, ['a1', 'b1']);
  });

  it('a pause of the channel, which puts back what was read ahead', async (t) => {
    const [channel] = await openChannels(t, redis);
    const messages = Array.from({ length: 300 }, (_, at) => `${'abc'[at % 3]}${at}`);
    await publishGrouped(channel, messages);
    const held = gate();
    const starts = recordStarts([channel], { process: () => starts.length === 100 && held.opened });
    await untilAttempts(starts, 100);
    await channel.pause();
    await untilStat(channel, 'active', 1);
    assert.equal((await channel.stats()).waiting, 200);
    held.open();
    await channel.resume();
    await channel.settled(SOON);
    const byGroup = (list) => list.toSorted((one, other) => one[0].localeCompare(other[0]));
    assert.deepEqual(byGroup(starts), byGroup(messages));
  });

  it('a pause of one group, which takes back what was read ahead behind a slow handler', async (t) => {
    const [channel] = await openChannels(t, redis);
    await Promise.all(range(100).map((number) => channel.publish(number, { group: `g${number}` })));
    const held = gate();
    let isSlow = false;
    const starts = recordStarts([channel], {
      // The first are quick, so that the consumer reads ahead.
      async process() {
        if (starts.length > 30 && !isSlow && (await channel.pending()).length > 1)
          await ((isSlow = true), held.opened);
      },
    });
    await until(() => isSlow, 'a message is read ahead');
    const group = `g${starts.length}`;
    await channel.pause({ group });
    await untilStat(channel, 'active', 1);
    held.open();
    await until(async () => (await channel.groups()).length === 1, 'the other groups end');
    assert.equal((await channel.groups())[0].waiting, 1);
    assert.equal(starts.length, 99);
  });

  it('dead letters: it goes on, and a replay joins its end', async (t) => {
    const [channel] = await openChannels(t, redis);
    const [{ id }] = await publishGrouped(channel, ['a1', 'a2', 'a3'], { priority: 1 });
    const held = gate();
    const starts = recordStarts([channel], { process: () => (starts.length === 1 ? fail() : held.opened) });
    await untilAttempts(starts, 2);
    const [{ messageId, group, priority }] = await channel.deadLetters();
    assert.deepEqual([messageId, group, priority], [id, 'a', 1]);
    await channel.replay([id]);
    held.open();
    await untilAttempts(starts, 4);
    assert.deepEqual(starts, ['a1', 'a2', 'a3', 'a1']);
  });

  it('a replay of the dead letter that holds it, though its backlog has filled the channel', async (t) => {
    const [channel] = await openChannels(t, redis, 1, { maxLen: 2 });
    await channel.configure({ groups: { onDead: 'hold' } });
    const starts = recordStarts([channel], { process: () => starts.length <= 2 && fail() });
    await channel.publish('p1');
    await untilStat(channel, 'dead', 1);
    const [{ id }] = await publishGrouped(channel, ['a1']);
    await untilStat(channel, 'dead', 2);
    await publishGrouped(channel, ['a2', 'a3']);
    assert.deepEqual(await channel.replay([id]), { replayed: 1, remaining: 0 });
    await channel.settled(SOON);
    assert.deepEqual(starts, ['p1', 'a1', 'a1', 'a2', 'a3']);
  });

  for (const overflow of ['dead-letter', 'drop', 'reject']) {
    it(`overflow '${overflow}', which never takes its messages`, async (t) => {
      const [channel] = await openChannels(t, redis, 1, { maxLen: 2, overflow });
      await publishGrouped(channel, ['a1']);
      await channel.publish('low', { priority: -1 });
      await assert.rejects(channel.publish('high', { priority: 9 }), queueError('QUEUE_FULL'));
      await assert.rejects(publishGrouped(channel, ['b1']), queueError('QUEUE_FULL'));
      const plain = channel.publish('plain');
      await (overflow === 'reject' ? assert.rejects(plain, queueError('QUEUE_FULL')) : plain);
      assert.deepEqual(contentsOf(await channel.waiting()), ['a1', 'low']);
      assert.deepEqual(contentsOf(await channel.deadLetters()), overflow === 'dead-letter' ? ['plain'] : []);
    });
  }

  it('stats, alerts and metrics, which count its messages', async (t) => {
    const [channel] = await openChannels(t, redis, 1, { alerts: { pending: 1, oldestWaitingMs: 1 } });
    const alerts = new Set();
    channel.queue.on('alert', ({ kind, state }) => alerts.add(`${kind} ${state}`));
    await publishGrouped(channel, ['a1', 'a2', 'a3', 'b1', 'b2']);
    const held = gate();
    recordStarts([channel], { concurrency: 5, process: () => held.opened });
    await until(() => alerts.has('pending raised') && alerts.has('oldestWaitingMs raised'), 'both alerts');
    const { waiting, active, oldestWaitingMs, consumers } = await channel.stats();
    assert.deepEqual([waiting, active, consumers.map((each) => each.active)], [3, 2, [2]]);
    assert.ok(oldestWaitingMs > 0 && oldestWaitingMs < HOUR);
    const series = async (name, labels = '') =>
      seriesOf(await channel.queue.metrics([channel.name]))[`${name}{channel="${channel.name}"${labels}}`];
    assert.deepEqual([await series('waiting'), await series('active')], [3, 2]);
    held.open();
    await until(async () => (await series('outcomes_total', ',outcome="done"')) === 5, 'five successes');
    await until(() => alerts.has('pending cleared') && alerts.has('oldestWaitingMs cleared'), 'their ends');
  });
});

describe('RetryLater', { concurrency: true }, () => {
  /** a1 asks for an hour, on one of two instances. */
  async function startsAfter(t, scope, settings) {
    const channels = await openChannels(t, redis, 2);
    const [channel] = channels;
    await channel.configure(settings);
    const [{ id }] = await publishGrouped(channel, ['a1']);
    const starts = recordStarts(channels, {
      process: (message) => message === 'a1' && Promise.reject(new RetryLater(HOUR, { scope })),
    });
    const { dueAt } = await untilStatus(channel, id, { state: 'delayed', retried: 0 });
    assert.ok(dueAt > Date.now() + HOUR / 2);
    return { channel, id, starts };
  }

  it("with the scope 'message' lets a wider group go on", async (t) => {
    const { channel, starts } = await startsAfter(t, 'message', { groups: { concurrency: 2 } });
    await publishGrouped(channel, ['a2']);
    await untilAttempts(starts, 2);
  });

  it("with the scope 'group' rests all of it, even once the message is cancelled, and no other", async (t) => {
    const { channel, id, starts } = await startsAfter(t, 'group', { groups: { concurrency: 2 } });
    await channel.cancel(id);
    await publishGrouped(channel, ['a2', 'b1', 'b2']);
    await untilAttempts(starts, 3);
    assert.deepEqual(starts.toSorted(), ['a1', 'b1', 'b2']);
    assert.equal((await channel.groups()).find(({ group }) => group === 'a').state, 'resting');
  });

  it("with the scope 'channel' rests every group on every instance, and then the order holds", async (t) => {
    const channels = await openChannels(t, redis, 2);
    const [{ id }] = await publishGrouped(channels[0], ['a1', 'a2']);
    const times = [];
    const starts = recordStarts(channels, {
      process() {
        if (times.push(Date.now()) === 1) throw new RetryLater(1500, { scope: 'channel' });
      },
    });
    await until(
      async () => starts.length > 1 || (await channels[0].status(id))?.state === 'delayed',
      'the rest',
    );
    await publishGrouped(channels[1], ['b1']);
    await untilAttempts(starts, 4);
    assert.ok(times[1] - times[0] >= 1500, `a start after ${times[1] - times[0]} ms`);
    assert.deepEqual(
      starts.filter((message) => message !== 'b1'),
      ['a1', 'a1', 'a2'],
    );
  });

  it('runs an ungrouped message again with its messageId, and spends no retry and no failure', async (t) => {
    const [channel] = await openChannels(t, redis);
    const [seen, failures] = [[], []];
    channel.queue.on('failed', (failure) => failures.push(failure));
    const waits = [new RetryLater(0), new RetryLater(1.5), new RetryLater(2, { scope: 'group' })];
    recordStarts([channel], {
      process(_, { messageId, retried, deliveries }) {
        seen.push([messageId, retried, deliveries]);
        if (waits.length > 0) throw waits.shift();
      },
    });
    const { id } = await channel.publish('p1', { keep: HOUR });
    await channel.result(id);
    assert.deepEqual([seen, failures], [Array(4).fill([id, 0, 1]), []]);
  });

  it('with a bad argument is a failure that names it', async (t) => {
    const [channel] = await openChannels(t, redis);
    recordStarts([channel], { process: () => Promise.reject(new RetryLater(Number('soon'))) });
    const [{ id }] = await publishGrouped(channel, ['a1'], { keep: HOUR });
    await assert.rejects(channel.result(id), queueError('MESSAGE_FAILED', /RetryLater takes a number/));
  });
});
