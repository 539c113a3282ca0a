// `runnable` says how many more messages could be running, given workers enough.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { channelsForFile } from '../support/channel.mjs';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { assertSeries, checkMetrics } from '../support/prometheus.mjs';
import { keyOf } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const open = await channelsForFile();

const publish = (channel, count, optionsFor = () => ({})) =>
  Promise.all(range(count).map((index) => channel.publish(index, optionsFor(index))));

async function demandOf(channel) {
  const { runnable, limitedBy } = await channel.stats();
  return limitedBy ? [runnable, limitedBy] : [runnable];
}

async function untilDemand(channel, ...expected) {
  let last;
  await until(
    async () => String((last = await demandOf(channel))) === String(expected),
    () => `${expected}, and not ${last}`,
  );
}

/** Runs the handler for one message, and leaves the channel without a worker. */
async function runOne(channel, process) {
  const starts = recordStarts(channel, { process });
  await untilAttempts(starts, 1);
  await channel.unsubscribe();
}

/** Keeps this many messages running until the test ends. */
async function hold(t, connect, count, concurrency = count) {
  const { opened, open: release } = gate();
  t.after(release);
  const { channel } = await connect({ readAhead: 0 });
  await untilAttempts(recordStarts(channel, { concurrency, process: () => opened }), count);
}

describe('of 1,000 waiting messages', { concurrency: true }, () => {
  test('all can run in a real backlog', async (t) => {
    const { channel, connect } = await open(t);
    await publish(channel, 1000);
    assert.deepEqual(await demandOf(channel), [1000]);
    await hold(t, connect, 3);
    assert.deepEqual(await demandOf(channel), [997]);
  });

  test('all can run if they differ only in priority, and the delayed ones do not count', async (t) => {
    const { channel } = await open(t);
    await publish(channel, 1000, (index) => ({ priority: index % 3 }));
    await publish(channel, 50, () => ({ priority: 1, delay: HOUR }));
    assert.deepEqual(await demandOf(channel), [1000]);
  });

  test('none can run in a paused channel', async (t) => {
    const { channel } = await open(t);
    await channel.pause();
    assert.deepEqual(await demandOf(channel), [0]);
    await publish(channel, 1000);
    assert.deepEqual(await demandOf(channel), [0, 'paused']);
  });

  test('none can run in a paused group', async (t) => {
    const { channel } = await open(t);
    await channel.pause({ group: 'a' });
    await publish(channel, 1000, () => ({ group: 'a' }));
    await channel.publish(1, { priority: 5, delay: HOUR });
    assert.deepEqual(await demandOf(channel), [0, 'groups']);
    await channel.resume({ group: 'a' });
    assert.deepEqual(await demandOf(channel), [1, 'groups']);
  });

  test('one can run in a serial group, and none beside one that runs', async (t) => {
    const { channel, connect } = await open(t);
    await publish(channel, 1000, () => ({ group: 'a' }));
    assert.deepEqual(await demandOf(channel), [1, 'groups']);
    await hold(t, connect, 1);
    await channel.publish(1, { group: 'a' });
    assert.deepEqual(await demandOf(channel), [0, 'groups']);
  });

  for (const groups of [10, 250]) {
    test(`each of ${groups} groups can run as many as its concurrency`, async (t) => {
      const { channel } = await open(t);
      await publish(channel, 1000, (index) => ({ group: `g${index % groups}` }));
      assert.deepEqual(await demandOf(channel), [groups, 'groups']);
      await channel.configure({ groups: { concurrency: 2 } });
      assert.deepEqual(await demandOf(channel), [2 * groups, 'groups']);
      await channel.configure({ concurrency: 4 }, { group: `g${groups - 1}` });
      assert.deepEqual(await demandOf(channel), [2 * groups + 2, 'groups']);
    });
  }

  test('none can run in a group that waits for its retry', async (t) => {
    const { channel } = await open(t, { maxRetries: 1, backoff: { type: 'fixed', delay: HOUR } });
    await publish(channel, 1000, () => ({ group: 'a' }));
    await runOne(channel, () => assert.fail());
    assert.deepEqual(await demandOf(channel), [0, 'groups']);
  });

  test('as many can run as the concurrency leaves', async (t) => {
    const { channel, connect } = await open(t);
    await channel.configure({ concurrency: 5 });
    await publish(channel, 1000);
    assert.deepEqual(await demandOf(channel), [5, 'concurrency']);
    await hold(t, connect, 3);
    assert.deepEqual(await demandOf(channel), [2, 'concurrency']);
    await hold(t, connect, 2, 100);
    assert.deepEqual(await demandOf(channel), [0, 'concurrency']);
  });

  for (const [whose, settings, limitedBy] of [
    ["the channel's", (rate) => ({ rate }), 'rate'],
    ["a group's", (rate) => ({ groups: { rate, concurrency: 100 } }), 'groups'],
  ]) {
    const group = () => (limitedBy === 'groups' ? { group: 'a' } : {});

    test(`as many can run as ${whose} rate allows now`, async (t) => {
      const { channel, connect } = await open(t);
      await channel.configure(settings({ max: 10, per: 10 * HOUR, burst: 4 }));
      await publish(channel, 1000, group);
      assert.deepEqual(await demandOf(channel), [4, limitedBy]);
      await hold(t, connect, 3);
      assert.deepEqual(await demandOf(channel), [1, limitedBy]);
      await hold(t, connect, 1, 100);
      assert.deepEqual(await demandOf(channel), [0, limitedBy]);
    });

    test(`a worker that drains at ${whose} rate stays needed between two starts`, async (t) => {
      const { channel } = await open(t);
      await channel.configure(settings({ max: 10, per: 1000 }));
      await publish(channel, 1000, group);
      const starts = recordStarts(channel);
      while (starts.length < 4) assert.deepEqual(await demandOf(channel), [1, limitedBy]);
    });
  }

  test('as many can run as a shared limit allows now, and none while it rests', async (t) => {
    const { queue, channel } = await open(t);
    const [limit, other] = [queue.limit(channel.name), queue.channel(`${channel.name}-other`)];
    await limit.configure({ rate: { max: 1, per: HOUR, burst: 4 } });
    for (const each of [channel, other]) await each.configure({ limit: limit.name });
    await Promise.all([publish(channel, 100), publish(other, 1)]);
    assert.deepEqual([await demandOf(channel), await demandOf(other)], [[4, 'rate'], [1]]);
    await runOne(other, () => Promise.reject(new RetryLater(HOUR, { scope: 'limit' })));
    assert.deepEqual(await demandOf(channel), [0, 'resting']);
    await limit.resume();
    assert.deepEqual(await demandOf(channel), [3, 'rate']);
  });

  test('as many again can run while busy workers leave a rate unused', async (t) => {
    const { channel, connect } = await open(t);
    await channel.configure({ rate: { max: 100, per: 1000 } });
    await publish(channel, 1000);
    await hold(t, connect, 20);
    await untilDemand(channel, 20, 'rate');
  });

  test('none can run from an inbox whose channel is full of a paused group', async (t) => {
    const { channel, call } = await open(t);
    await channel.configure({ maxLen: 5 });
    await channel.pause({ group: 'a' });
    await publish(channel, 5, () => ({ group: 'a' }));
    await call('XADD', keyOf(channel.name, 'inbox'), '*', 'content', '1');
    assert.deepEqual(await demandOf(channel), [0, 'groups']);
  });

  test('all can run behind one whose delay is over', async (t) => {
    const { channel } = await open(t);
    await channel.publish(0, { priority: 1, delay: 1 });
    await untilDemand(channel, 1);
    await publish(channel, 1000, () => ({ priority: 1 }));
    assert.deepEqual(await demandOf(channel), [1001]);
  });

  test('none can run in a resting channel', async (t) => {
    const { channel } = await open(t);
    await channel.configure({ concurrency: 1 });
    await publish(channel, 1000);
    await runOne(channel, () => Promise.reject(new RetryLater(HOUR, { scope: 'channel' })));
    assert.deepEqual(await demandOf(channel), [0, 'resting']);
  });
});

describe('with no worker alive, it counts', { concurrency: true }, () => {
  test("the delayed messages that are due, and not tomorrow's", async (t) => {
    const { channel } = await open(t);
    await publish(channel, 7, () => ({ delay: HOUR }));
    assert.deepEqual(await demandOf(channel), [0]);
    await publish(channel, 1000, (index) => ({ delay: 1500, priority: index % 2 }));
    await untilDemand(channel, 1000);
  });

  test('a retry that is due, for which its group waits', async (t) => {
    const { channel } = await open(t, { maxRetries: 1, backoff: { type: 'fixed', delay: 1500 } });
    await publish(channel, 10, () => ({ group: 'a' }));
    await runOne(channel, () => assert.fail());
    await untilDemand(channel, 1, 'groups');
  });

  test('a sleep that is over', async (t) => {
    const { channel } = await open(t);
    await channel.publish(1);
    channel.subscribe({ process: (_, { step }) => step.sleep('nap', 2000) });
    await until(async () => (await channel.stats()).parked === 1, 'the parking');
    await channel.unsubscribe();
    await untilDemand(channel, 1);
  });

  test('a schedule that is due, unless the channel is paused', async (t) => {
    const { channel } = await open(t);
    await channel.schedule('later', { every: 1000 * HOUR, message: 1 });
    assert.deepEqual(await demandOf(channel), [0]);
    await channel.schedule('soon', { every: 200, message: 1 });
    await untilDemand(channel, 1);
    await channel.pause();
    assert.deepEqual(await demandOf(channel), [0, 'paused']);
  });

  for (const [what, options] of [
    ['plain messages', () => ({})],
    ['groups', (index) => ({ group: `g${index}` })],
  ]) {
    test(`the ${what} of a dead worker, also at the limit of concurrency`, async (t) => {
      const { channel, worker } = await open(t);
      await channel.configure({ concurrency: 3 });
      await Promise.all(range(3).map((index) => channel.publish({ name: `${index}` }, options(index))));
      const dying = await worker({ lease: 1000, concurrency: 3, act: 'hold' });
      await dying.started(3);
      await dying.kill();
      await untilDemand(channel, 3);
    });
  }

  test('children that are not sent yet', async (t) => {
    const { queue, channel } = await open(t);
    const children = queue.channel(`${channel.name}-children`);
    await children.configure({ maxLen: 1 });
    await channel.publish(1);
    channel.subscribe({ process: (_, { step }) => step.map('all', children, range(5)) });
    await until(async () => (await children.stats()).waiting === 1, 'the one child that fits');
    await channel.unsubscribe();
    await untilDemand(channel, 1);
  });

  test('the inbox', async (t) => {
    const { channel, call } = await open(t);
    for (const index of range(3))
      await call('XADD', keyOf(channel.name, 'inbox'), '*', 'content', `${index}`);
    assert.deepEqual(await demandOf(channel), [3]);
  });
});

test('the metrics have both figures', async (t) => {
  const { queue, channel } = await open(t);
  await channel.configure({ concurrency: 5 });
  await publish(channel, 10);
  const [text, label] = [await queue.metrics(), `channel="${channel.name}"`];
  checkMetrics(t, text);
  assertSeries(text, {
    [`runnable{${label}}`]: 5,
    [`limited{by="concurrency",${label}}`]: 1,
    [`limited{by="rate",${label}}`]: 0,
  });
});
