// Batches through crashes, lost leases and lost replies.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { range } from '../support/lists.mjs';
import { publishGrouped } from '../support/queue.mjs';
import { seededRandom } from '../support/random.mjs';
import { HOUR } from '../support/times.mjs';
import { aborted, until } from '../support/wait.mjs';
import { deadContents, namesIn, ofGroup, recordBatches, untilCalls } from './support.mjs';

const open = await channelsForFile();

const publishNamed = (channel, names, acts, isGrouped = true) =>
  Promise.all(
    names.map((name) =>
      channel.publish({ name, act: acts[name] }, { group: isGrouped ? name[0] : undefined }),
    ),
  );

describe('batches through faults', { concurrency: true }, () => {
  it('a crash repeats only its batch, in order', async (t) => {
    const { channel, worker, nothingLeft } = await open(t, {}, { lease: 1000 });
    await publishNamed(channel, namesIn('a', 1000), { a450: 'hold' });
    const victim = await worker({ batch: { size: 400 }, lease: 1000 });
    await victim.saw('start', 'a450');
    await victim.kill();
    const seen = [];
    recordBatches(channel, {
      size: 400,
      process: (batch) => seen.push(...batch.map(({ message, deliveries }) => [message.name, deliveries])),
    });
    await nothingLeft();
    assert.deepEqual(
      seen,
      range(1000)
        .slice(400)
        .map((at) => [`a${at}`, at < 800 ? 2 : 1]),
    );
  });

  for (const isGrouped of [true, false]) {
    it(`only a poison message dies, ${isGrouped ? 'and its group stays in order' : 'of ungrouped ones'}`, async (t) => {
      const { channel, worker } = await open(t);
      const names = namesIn('a', isGrouped ? 300 : 30);
      await publishNamed(channel, names, { a7: 'kill' }, isGrouped);
      const workers = [];
      const isEmpty = () =>
        channel.stats().then(({ waiting, active, delayed }) => waiting + active + delayed === 0);
      while (!(await isEmpty())) {
        assert.ok(workers.length < 6, 'the crashes do not end');
        workers.push(await worker({ batch: { size: 500 }, concurrency: 2, maxDeliveries: 3, lease: 1000 }));
        await until(async () => workers.at(-1).exit || isEmpty(), 'a crash, or the end', { timeout: 60_000 });
      }
      await workers.at(-1).kill();
      const batches = workers.flatMap((each) => each.batches);
      if (isGrouped) assert.deepEqual(batches, [names, names, ...names.map((name) => [name])]);
      assert.deepEqual(
        batches.findLast((batch) => batch.includes('a7')),
        ['a7'],
      );
      assert.deepEqual(await deadContents(channel), [{ name: 'a7', act: 'kill' }]);
    });
  }

  it('a requeue aborts the call, whose other messages spend no retry', async (t) => {
    const { channel, nothingLeft } = await open(t, {}, { lease: 1000 });
    const published = await publishGrouped(channel, namesIn('a', 3));
    let reason;
    const calls = recordBatches(channel, {
      size: 3,
      async process(batch, { signal }, call) {
        if (call === 1) throw (reason = await aborted(signal));
      },
    });
    await untilCalls(calls, 1);
    await channel.requeue([published[1].id]);
    await nothingLeft();
    assert.deepEqual([calls, reason.code], [[namesIn('a', 3), namesIn('a', 3)], 'LEASE_LOST']);
  });

  it('a hung call gives up its slot once all of it is requeued', async (t) => {
    const { channel, nothingLeft } = await open(t, {}, { lease: 1000 });
    await publishGrouped(channel, namesIn('a', 3));
    const calls = recordBatches(channel, {
      size: 3,
      process: (batch, _, call) => call === 1 && new Promise(() => {}),
    });
    await untilCalls(calls, 1);
    await channel.requeue({ all: true });
    await nothingLeft();
    assert.deepEqual(calls, [namesIn('a', 3), namesIn('a', 3)]);
  });

  it('a requeue of a message that gathers puts none before it', async (t) => {
    const { channel, nothingLeft } = await open(t, {}, { lease: 600_000 });
    const calls = recordBatches(channel, { size: 3, wait: HOUR });
    const [{ id }] = await publishGrouped(channel, ['a0', 'a1']);
    await until(async () => (await channel.requeue([id])) === 1, 'it is active');
    await publishGrouped(channel, ['a2']);
    await nothingLeft();
    assert.deepEqual(calls, [namesIn('a', 3)]);
  });

  for (const silently of [false, true]) {
    it(
      `a reply with part of a batch that is lost${silently ? ' silently' : ''} leaves no gap`,
      ONE_SERVER,
      async (t) => {
        const { channel, connect, proxy } = await open(t);
        await publishGrouped(channel, namesIn('a', 900));
        const link = await proxy();
        const lost = link.loseReply({ reply: /"a300"/, silently });
        const calls = recordBatches((await connect({ url: link.url, lease: 10_000 })).channel, {
          size: 900,
          wait: HOUR,
        });
        await lost;
        await channel.settled({ timeout: 60_000 });
        assert.deepEqual(calls.flat(), namesIn('a', 900));
      },
    );
  }
});

describe('random failures, on three consumers', { concurrency: true }, () => {
  for (const seed of range(8)) {
    it(`each group is done once and in order, with seed ${seed}`, async (t) => {
      const { below, pick } = seededRandom(`batches ${seed}`);
      const { channel, connect, nothingLeft } = await open(t, { maxRetries: 1000 });
      const options = {
        size: pick([3, 40, 300]),
        wait: pick([0, 15]),
        concurrency: pick([1, 3]),
        by: seed & 1 ? 'group' : undefined,
        onError: seed & 2 ? 'split' : 'fail',
      };
      const [done, running, mistakes] = [[], new Set(), []];
      async function process(batch) {
        const groups = new Set(batch.map(({ group }) => group));
        if (batch.length > options.size || (options.by && groups.size > 1)) mistakes.push('a wrong batch');
        groups.delete(undefined);
        for (const group of groups) if (running.has(group)) mistakes.push(`${group} runs twice`);
        groups.forEach((group) => running.add(group));
        for (const _ of range(below(4))) await nextTurn();
        groups.forEach((group) => running.delete(group));
        const stopsAt = below(4) === 0 ? below(batch.length) : batch.length;
        for (const { message, succeed } of batch.slice(0, stopsAt)) succeed(void done.push(message));
        if (stopsAt < batch.length)
          throw pick([new Error('no'), new RetryLater(2), new RetryLater(2, { scope: 'group' })]);
      }
      for (const _ of range(3)) (await connect()).channel.subscribeBatch({ ...options, process });
      const counts = { a: 0, b: 0, c: 0, d: 0, x: 0 };
      for (const _ of range(30)) {
        const groups = range(below(150)).map(() => pick([...'aaaabbcdx']));
        await Promise.all(
          groups.map((group) => channel.publish(group + counts[group]++, group === 'x' ? {} : { group })),
        );
        if (below(10) === 0) await channel.pause().then(() => channel.resume());
      }
      const total = Object.values(counts).reduce((sum, count) => sum + count);
      await until(
        () => done.length >= total,
        () => `${total} messages, not ${done.length}`,
        { timeout: 60_000 },
      );
      await nothingLeft();
      assert.deepEqual(mistakes, []);
      for (const group of 'abcd') assert.deepEqual(ofGroup(done, group), namesIn(group, counts[group]));
      assert.deepEqual(ofGroup(done, 'x').sort(), namesIn('x', counts.x).sort());
    });
  }
});
