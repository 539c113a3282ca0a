// What goes into a batch, and when it starts.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { range } from '../support/lists.mjs';
import { monitorLines } from '../support/monitor.mjs';
import { publishGrouped, queueError } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';
import { namesIn, ofGroup, publishEach, recordBatches, sizesOf, SOON, untilCalls } from './support.mjs';

const open = await channelsForFile();
const untilActive = (channel, count) =>
  until(async () => (await channel.stats()).active === count, `${count} messages are active`);

describe('a backlog', { concurrency: true }, () => {
  for (const readConnections of ['own', 'shared']) {
    it(`gives full batches in order, with ${readConnections} connections`, async (t) => {
      const { channel, nothingLeft } = await open(t, {}, { readConnections });
      await publishEach(channel, range(3100));
      const calls = recordBatches(channel, { size: 1500 });
      await nothingLeft();
      assert.deepEqual([sizesOf(calls), calls.flat()], [[1500, 1500, 100], range(3100)]);
    });
  }

  it('that ends with a read does not block to learn that there is no more', ONE_SERVER, async (t) => {
    const { url, channel } = await open(t);
    // As many as the first read asks for.
    await publishEach(channel, range(128));
    const lines = await monitorLines(t, url);
    const calls = recordBatches(channel, { size: 500 });
    await untilCalls(calls, 1);
    const isRead = (line) => line.includes('XREADGROUP') && line.includes(channel.name);
    assert.doesNotMatch(await until(() => lines.filter(isRead)[1], 'the second read'), /BLOCK/);
    assert.deepEqual(sizesOf(calls), [128]);
  });

  for (const by of [undefined, 'group']) {
    it(`of groups gives full batches without waiting, by ${by}`, async (t) => {
      const { channel, nothingLeft } = await open(t);
      await publishGrouped(
        channel,
        range(1200).flatMap((at) => [`a${at}`, `b${at}`, `c${at}`]),
      );
      const calls = recordBatches(channel, { size: 600, wait: HOUR, by });
      await nothingLeft();
      assert.deepEqual(sizesOf(calls), Array(6).fill(600));
      for (const group of 'abc') assert.deepEqual(ofGroup(calls.flat(), group), namesIn(group, 1200));
      assert.equal(new Set(calls.slice(0, 3).map(([first]) => first[0])).size, 3, 'groups take turns');
    });
  }

  it('of one group fills the largest batch', async (t) => {
    const { channel, nothingLeft } = await open(t);
    await publishGrouped(channel, namesIn('a', 10_001));
    const calls = recordBatches(channel, { size: 10_000 });
    await nothingLeft();
    assert.deepEqual([sizesOf(calls), calls.flat()], [[10_000, 1], namesIn('a', 10_001)]);
  });

  it('of small groups and ungrouped messages shares a batch, unless it is by group', async (t) => {
    for (const [by, expected] of [
      [undefined, ['a0 a1 b0 x0 x1']],
      ['group', ['a0 a1', 'b0', 'x0 x1']],
    ]) {
      const { channel, nothingLeft } = await open(t);
      await Promise.all([publishGrouped(channel, ['a0', 'b0', 'a1']), publishEach(channel, ['x0', 'x1'])]);
      const calls = recordBatches(channel, { size: 10, by });
      await nothingLeft();
      assert.deepEqual(calls.map((call) => call.toSorted().join(' ')).sort(), expected);
    }
  });

  it('runs higher priorities first, and a group in its order', async (t) => {
    const { channel, nothingLeft } = await open(t);
    await publishEach(channel, namesIn('l', 3), { priority: -1 });
    await publishEach(channel, namesIn('h', 7), { priority: 5 });
    await Promise.all([0, 9, 0].map((priority, at) => channel.publish(`g${at}`, { group: 'g', priority })));
    const calls = recordBatches(channel, { size: 3 });
    await nothingLeft();
    const [urgent, others] = [calls.flat().slice(0, 7), calls.flat().slice(7)];
    assert.deepEqual([urgent, ofGroup(others, 'g')], [namesIn('h', 7), namesIn('g', 3)]);
  });

  it('of large messages ends a batch at 64 MiB', async (t) => {
    const { channel, nothingLeft } = await open(t);
    for (const _ of range(17)) await channel.publish('x'.repeat((4 << 20) - 100));
    const sizes = [];
    channel.subscribeBatch({ size: 100, process: (batch) => sizes.push(batch.length) });
    await nothingLeft();
    assert.deepEqual(sizes, [16, 1]);
  });

  it('is not hoarded by a slow handler', async (t) => {
    const { channel } = await open(t);
    await publishGrouped(
      channel,
      [...'abcdefgh'].flatMap((group) => namesIn(group, 2)),
    );
    const { opened, open: finish } = gate();
    const calls = recordBatches(channel, { size: 500, by: 'group', concurrency: 2, process: () => opened });
    await untilCalls(calls, 2);
    assert.equal((await channel.stats()).active, 4);
    finish();
  });
});

describe('wait', { concurrency: true }, () => {
  const kinds = [
    ['ungrouped messages', undefined, publishEach],
    ['a group', undefined, publishGrouped],
    ['a group by itself', 'group', publishGrouped],
  ];
  for (const [kind, by, publish] of kinds) {
    it(`gathers ${kind} until the batch is full, also beside another consumer`, async (t) => {
      const { channel, connect, nothingLeft } = await open(t);
      const calls = recordBatches(channel, { size: 3, wait: HOUR, by });
      await publish(channel, ['a0']);
      if (!by) await untilActive(channel, 1);
      const more =
        publish === publishGrouped
          ? recordBatches((await connect()).channel, { size: 3, wait: HOUR, by })
          : [];
      for (const name of ['a1', 'a2']) await publish(channel, [name]);
      await nothingLeft();
      assert.deepEqual([...calls, ...more], [['a0', 'a1', 'a2']]);
    });

    it(`starts ${kind} when the first has waited long enough`, async (t) => {
      const { channel, nothingLeft } = await open(t);
      const began = Date.now();
      await publish(channel, ['a0', 'a1']);
      let waited;
      const calls = recordBatches(channel, {
        size: 10,
        wait: 700,
        by,
        process: () => (waited = Date.now() - began),
      });
      await nothingLeft();
      assert.deepEqual(calls, [['a0', 'a1']]);
      assert.ok(waited >= 650, `it waited ${waited} ms`);
    });

    for (const [way, interrupt] of [
      ['a stop', ({ queue }) => queue.drain()],
      ['a pause', ({ channel }) => channel.pause()],
      ...(publish === publishGrouped
        ? [["its group's pause", ({ channel }) => channel.pause({ group: 'a' })]]
        : []),
    ]) {
      it(`gives ${kind} back in order at ${way}`, async (t) => {
        const own = await open(t);
        const { channel } = own;
        const calls = recordBatches(channel, { size: 3, wait: HOUR, by });
        await publish(channel, ['a0', 'a1']);
        if (!by) await untilActive(channel, 2);
        await interrupt(own);
        await untilActive(channel, 0);
        await Promise.all([
          publish(channel, ['a2']),
          own.queue.connect(),
          channel.resume(),
          channel.resume({ group: 'a' }),
        ]);
        await own.nothingLeft();
        assert.deepEqual(calls, [['a0', 'a1', 'a2']]);
      });
    }
  }

  it(
    'still notices more of a group after a long time, and sends no request until then',
    ONE_SERVER,
    async (t) => {
      const { url, channel } = await open(t);
      const lines = await monitorLines(t, url);
      const ofChannel = () => lines.filter((line) => line.includes(channel.name) && !line.includes(' lua] '));
      const calls = recordBatches(channel, { size: 2, wait: HOUR });
      await publishGrouped(channel, ['a0']);
      const isSurvey = (line) => line.includes('depth');
      await until(() => {
        const all = ofChannel();
        return (
          all.slice(all.findLastIndex((line) => line.includes('turn_length'))).filter(isSurvey).length >= 4
        );
      }, 'four surveys with no request for turns');
      await publishGrouped(channel, ['a1']);
      await untilCalls(calls, 1);
      assert.deepEqual(calls, [['a0', 'a1']]);
    },
  );

  it("gives back what has gathered at another consumer's rest of the channel", async (t) => {
    const { channel, connect } = await open(t);
    const { opened, open: finish } = gate();
    const other = (await connect()).channel;
    await channel.publish('first');
    await new Promise((started) =>
      other.subscribe({
        async process() {
          await (started(), opened);
          throw new RetryLater(HOUR, { scope: 'channel' });
        },
      }),
    );
    const stopped = other.unsubscribe();
    const calls = recordBatches(channel, { size: 3, wait: HOUR });
    await channel.publish('gathers');
    await untilActive(channel, 2);
    await (finish(), stopped);
    await untilActive(channel, 0);
    assert.deepEqual(calls, []);
  });

  it('is left out with maxDeliveries: 1, where a crash would kill what waits', async (t) => {
    const { channel } = await open(t, {}, { maxDeliveries: 1 });
    await channel.publish('a');
    const calls = recordBatches(channel, { size: 3, wait: HOUR });
    await untilCalls(calls, 1);
    assert.deepEqual(calls, [['a']]);
  });

  it('by group keeps no full group behind those that gather', async (t) => {
    const { channel } = await open(t);
    const calls = recordBatches(channel, { size: 3, wait: HOUR, by: 'group' });
    await Promise.all([
      publishEach(channel, ['x']),
      ...range(600).map((at) => channel.publish('y', { group: `g${at}` })),
    ]);
    await publishGrouped(channel, namesIn('a', 3));
    await untilCalls(calls, 1);
    assert.deepEqual(calls, [namesIn('a', 3)]);
  });

  it('leaves out a message that is cancelled meanwhile, and runs the latest of a debounce', async (t) => {
    const { channel, nothingLeft } = await open(t);
    const calls = recordBatches(channel, { size: 2, wait: HOUR });
    const { id } = await channel.publish('cancelled');
    await untilActive(channel, 1);
    assert.equal(await channel.cancel(id), 'removed');
    await channel.publish('old', { debounce: { key: 'k', wait: 1 } });
    await untilActive(channel, 1);
    await channel.publish('new', { debounce: { key: 'k', wait: 1 } });
    await channel.publish('other');
    await nothingLeft();
    assert.deepEqual(calls.flat().sort(), ['new', 'other']);
  });
});

describe('limits count messages', { concurrency: true }, () => {
  for (const [publish, by] of [[publishEach], [publishGrouped], [publishGrouped, 'group']]) {
    it(`the channel's concurrency, which a batch does not wait beyond, for ${publish.name} by ${by}`, async (t) => {
      const { channel } = await open(t);
      await channel.configure({ concurrency: 600 });
      await publish(channel, namesIn('a', 1800));
      const calls = recordBatches(channel, { size: 2000, wait: HOUR, by });
      await channel.settled(SOON);
      assert.deepEqual([sizesOf(calls), calls.flat()], [[600, 600, 600], namesIn('a', 1800)]);
    });
  }

  const rate = { max: 1, per: HOUR, burst: 4 };
  for (const [whose, settings] of [
    ["channel's", { rate }],
    ["group's", { groups: { rate } }],
  ]) {
    it(`the ${whose} rate, whose burst does not wait`, async (t) => {
      const { channel } = await open(t);
      await channel.configure(settings);
      await publishGrouped(channel, namesIn('a', 12));
      const calls = recordBatches(channel, { size: 10, wait: HOUR });
      await untilCalls(calls, 1);
      await untilActive(channel, 0);
      assert.deepEqual([calls, (await channel.stats()).waiting], [[namesIn('a', 4)], 8]);
    });
  }
});

it('wrong options are refused at once, by name', async (t) => {
  const { channel } = await open(t);
  const process = () => {};
  for (const [event, text] of [
    [{}, /size is required/],
    [{ size: 0 }, /size must be a whole number from 1 to 10000/],
    [{ size: 10_001 }, /size must be/],
    [{ size: '5' }, /size must be/],
    [{ size: 5, wait: -1 }, /wait must be/],
    [{ size: 5, wait: NaN }, /wait/],
    [{ size: 5, by: 'tenant' }, /by must be one of group/],
    [{ size: 5, onError: 'retry' }, /onError must be one of fail, split/],
    [{ size: 5, batchSize: 5 }, /batchSize/],
  ]) {
    assert.throws(() => channel.subscribeBatch({ ...event, process }), queueError('INVALID_OPTION', text));
  }
  assert.throws(() => channel.subscribe({ size: 5, process }), queueError('INVALID_OPTION', /size/));
  assert.throws(() => channel.subscribeBatch({ size: 5 }), queueError('INVALID_ARGUMENT', /process/));
  channel.subscribeBatch({ size: 5, process });
  assert.throws(
    () => channel.subscribe({ process }),
    queueError('INVALID_ARGUMENT', /has a handler already/),
  );
});
