// Nothing leaves a group or a permit blocked, and a plain channel pays for none of it.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { callFor, ONE_SERVER, serverForFile } from '../support/channel.mjs';
import { fail, recordStarts, untilAttempts } from '../support/handlers.mjs';
import { untilPlain } from '../support/leftovers.mjs';
import { linesSoFar, monitorLines, requestsWith } from '../support/monitor.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue, openChannels, publishGrouped } from '../support/queue.mjs';
import { blockedReaders, GROUP, keyOf, redisForTest } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';
import { startWorker } from '../support/worker.mjs';

const redis = await serverForFile();
const SOON = { timeout: 20_000 };

const publishNamed = (channel, names, acts = {}) =>
  Promise.all(names.map((name) => channel.publish({ name, act: acts[name] }, { group: name[0] })));

const namesOf = (starts) => starts.map(({ name }) => name);

async function crashWhileHolding(t, channel, count) {
  const victim = await startWorker(t, {
    url: redis.url,
    channel: channel.name,
    concurrency: count,
    act: 'hold',
  });
  await victim.started(count);
  await victim.kill();
}

describe('groups through faults', { concurrency: true }, () => {
  it('a poison message ends as a dead letter alone, and its group goes on in order', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.configure({ concurrency: 5 });
    await publishNamed(channel, ['a1', 'a2', 'a3', 'b1', 'b2', 'b3'], { a2: 'kill' });
    const workers = [];
    const isEmpty = async () => (await channel.groups()).length === 0;
    while (!(await isEmpty())) {
      assert.ok(workers.length < 6, 'the crashes do not end');
      const options = { concurrency: 5, act: 'pause', maxDeliveries: 3 };
      workers.push(await startWorker(t, { url: redis.url, channel: channel.name, ...options }));
      await until(async () => workers.at(-1).exit || isEmpty(), 'a crash, or the end', { interval: 50 });
    }
    await workers.at(-1).kill();
    const names = workers.flatMap((worker) => worker.startedNames);
    assert.equal(names.filter((name) => name === 'a2').length, 3);
    for (const group of ['a', 'b']) {
      const ofGroup = names.filter((name) => name[0] === group);
      assert.deepEqual([ofGroup, new Set(ofGroup).size], [ofGroup.toSorted(), 3]);
    }
    assert.deepEqual(
      (await channel.deadLetters()).map(({ content, reason }) => [content.name, reason]),
      [['a2', 'crashed']],
    );
  });

  it('a message on its last delivery does not start in a paused group', async (t) => {
    const [channel] = await openChannels(t, redis, 1, { maxDeliveries: 2 });
    await publishNamed(channel, ['a1']);
    await crashWhileHolding(t, channel, 1);
    await channel.pause({ group: 'a' });
    const starts = recordStarts([channel]);
    await until(async () => (await channel.groups())[0].active === 0, 'the recovery');
    assert.deepEqual(starts, []);
    await channel.resume({ group: 'a' });
    await untilAttempts(starts, 1);
  });

  it('an ungrouped message on its last delivery waits for the rate', async (t) => {
    const [channel] = await openChannels(t, redis, 1, { maxDeliveries: 2 });
    await channel.configure({ rate: { max: 1, per: HOUR } });
    await channel.publish({ name: 'plain' });
    await crashWhileHolding(t, channel, 1);
    const starts = recordStarts([channel]);
    await until(async () => (await channel.stats()).active === 0, 'the recovery');
    assert.deepEqual([starts, (await channel.stats()).waiting], [[], 1]);
  });

  it("a crash frees the channel's permit, and a group that was paused meanwhile stays so", async (t) => {
    const [channel] = await openChannels(t, redis);
    await publishNamed(channel, ['a1', 'a2']);
    await crashWhileHolding(t, channel, 1);
    await channel.pause({ group: 'a' });
    const starts = recordStarts([channel]);
    await until(async () => (await channel.groups())[0].active === 0, 'the recovery');
    assert.deepEqual(starts, []);

    await channel.unsubscribe();
    await channel.configure({ concurrency: 1 });
    await channel.resume({ group: 'a' });
    await crashWhileHolding(t, channel, 1);
    const seen = [];
    recordStarts([channel], { process: ({ name }, { deliveries }) => seen.push([name, deliveries]) });
    await channel.settled(SOON);
    assert.deepEqual(seen, [
      ['a1', 3],
      ['a2', 1],
    ]);
  });

  it('the late success of a lost lease is no outcome, and does not free the group', async (t) => {
    const [channel] = await openChannels(t, redis);
    const { id } = await channel.publish({ name: 'a1' }, { group: 'a', keep: HOUR });
    await publishNamed(channel, ['a2']);
    const holder = await startWorker(t, {
      url: redis.url,
      channel: channel.name,
      act: 'hold',
      lease: 60_000,
    });
    await holder.started(1);
    const turns = keyOf(channel.name, 'queue-turns');
    const [[lease]] = await callFor(redis, channel, 'XPENDING', turns, GROUP, '-', '+', '1');
    // An hour idle, so that a peer recovers it.
    await callFor(redis, channel, 'XCLAIM', turns, GROUP, 'gone', '0', lease, 'IDLE', `${HOUR}`);
    holder.freeze();
    const held = gate();
    const starts = recordStarts([channel], {
      concurrency: 2,
      process: () => held.opened.then(() => 'second'),
    });
    await untilAttempts(starts, 1);
    holder.thaw();
    await holder.finish('a1', 'late');
    await holder.call('drain');
    assert.deepEqual(holder.startedNames, ['a1']);
    assert.equal((await channel.status(id)).state, 'active');
    assert.equal(await callFor(redis, channel, 'EXISTS', keyOf(channel.name, 'queue-outcomes')), 0);
    assert.deepEqual(namesOf(starts), ['a1']);
    held.open();
    assert.equal(await channel.result(id), 'second');
    await channel.settled(SOON);
    assert.deepEqual(namesOf(starts), ['a1', 'a2']);
  });

  for (const [step, trap] of [
    ['a publish', { request: /"a2"/ }],
    ['an admission', { reply: /"a2"/ }],
    ['a retry', { request: /retried/ }],
    ['a success', { request: /next_ids/ }],
  ]) {
    it(`a lost reply to ${step} costs no order, delivery or lease`, ONE_SERVER, async (t) => {
      const proxy = await proxyForTest(t, redis.url);
      const [channel] = await openChannels(t, proxy, 1, { lease: 60_000 });
      await channel.configure({ concurrency: 1 });
      const lost = proxy.loseReply({ reply: /^[^-]/, ...trap });
      await publishGrouped(channel, ['a1', 'a2', 'a3'], { maxRetries: 1 });
      const seen = [];
      recordStarts([channel], {
        concurrency: 3,
        process: (message, { deliveries }) => seen.push(`${message} ${deliveries}`) === 1 && fail(),
      });
      await lost;
      await untilAttempts(seen, 4);
      await channel.settled(SOON);
      assert.deepEqual(seen, ['a1 1', 'a1 1', 'a2 1', 'a3 1']);
    });
  }

  it('at maxmemory a publish is refused, and the groups drain', ONE_SERVER, async (t) => {
    const server = await redisForTest(t);
    const [channel] = await openChannels(t, server);
    const impatient = await connectQueue(t, { url: server.url, publishTimeout: 3000 });
    await channel.configure({ rate: { max: 1000, per: 1000 }, groups: { onDead: 'hold' } });
    const options = { maxRetries: 1, backoff: { type: 'fixed', delay: 5 }, keep: HOUR };
    await publishGrouped(channel, ['a1', 'a2', 'a3'], options);
    await channel.publish('p1');
    await server.client.configSet('maxmemory', '1');
    await assert.rejects(publishGrouped(impatient.channel(channel.name), ['b1']), /OOM|memory/i);

    const starts = recordStarts([channel], { process: (message) => message === 'a2' && fail() });
    await until(async () => (await channel.groups())[0].state === 'held', 'the dead letter');
    await channel.purge({ all: true });
    await channel.settled(SOON);
    assert.deepEqual(
      starts.filter((message) => message !== 'p1'),
      ['a1', 'a2', 'a2', 'a3'],
    );
    assert.equal(starts.length, 5);
  });

  it(
    'a plain channel runs none of their commands, before it has used them and after',
    ONE_SERVER,
    async (t) => {
      const server = await redisForTest(t);
      const channel = (await connectQueue(t, { url: server.url })).channel('jobs');
      const lines = await monitorLines(t, server.url);
      const starts = recordStarts([channel]);

      /** The commands that write or read messages, in the requests that move one. */
      async function commandsOf(message) {
        await until(() => blockedReaders(server.client), 'a read blocks');
        const from = (await linesSoFar(server.client, lines)).length;
        await channel.publish(message);
        await until(
          async () => starts.includes(message) && (await server.client.xLen('jobs')) === 0,
          'the end',
        );
        const during = (await linesSoFar(server.client, lines)).slice(from);
        return requestsWith(/^X(ADD|ACK|DEL|CLAIM) jobs$/, during)
          .flat()
          .filter((command) => /^(X(ADD|ACK|DEL|CLAIM|GROUP)|Z(?!CARD)|PUBLISH)/.test(command))
          .filter((command) => !/queue-(clock|expiries)/.test(command));
      }

      const plain = ['XADD jobs', 'XACK jobs', 'XDEL jobs'];
      assert.deepEqual(await commandsOf('before'), plain);
      await channel.configure({ concurrency: 5, groups: { rate: { max: 100, per: 1000 } } });
      await publishGrouped(channel, ['a1', 'a2']);
      await channel.publish('urgent', { priority: 1 });
      await untilAttempts(starts, 4);
      assert.ok((await commandsOf('limited')).includes('XCLAIM jobs'));
      await channel.configure({ concurrency: null });
      await until(
        async () => (await server.client.exists(keyOf('jobs', 'queue-state'))) === 0,
        'a plain channel',
      );
      await commandsOf('between');
      assert.deepEqual(await commandsOf('after'), plain);
    },
  );
});

describe('what is deleted by hand blocks no group, and order holds:', { concurrency: true }, () => {
  const remove = (channel, command, end, ...names) =>
    callFor(redis, channel, command, keyOf(channel.name, `queue-${end}`), ...names);

  /** Runs what is there and then `a9`, beside a group that stays busy: a channel may never be idle. */
  async function runBesideBusyGroup(channel, process) {
    const busy = gate();
    await publishNamed(channel, ['z1', 'a9']);
    const starts = recordStarts([channel], {
      concurrency: 3,
      process: ({ name }, context) => (name === 'z1' ? busy.opened : process?.(name, context)),
    });
    await until(
      () => namesOf(starts).includes('a9'),
      () => `the end of the group, after ${namesOf(starts)}`,
    );
    busy.open();
    await channel.settled(SOON);
    await channel.purge({ all: true });
    await untilPlain(redis, channel);
    return namesOf(starts).filter((name) => name !== 'z1');
  }

  async function publishOverdue(channel, options) {
    const { id } = await channel.publish({ name: 'a2' }, { group: 'a', delay: 1, ...options });
    const { dueAt } = await channel.status(id);
    await until(() => Date.now() > dueAt, 'its time');
    return id;
  }

  // One that has only waited has no record.
  async function publishWithRecord(channel, options) {
    const id = await publishOverdue(channel, options);
    assert.equal(await channel.runDelayed([id]), 1);
    await publishNamed(channel, ['a3']);
    return id;
  }

  // The record says only where a message is, so one that is waiting or held can still run without it.
  for (const [what, hash, survivor] of [
    ['body', 'bodies', []],
    ['record', 'records', ['a2']],
  ]) {
    it(`the ${what} of a waiting message`, async (t) => {
      const [channel] = await openChannels(t, redis);
      await publishNamed(channel, ['a1']);
      const id = await publishWithRecord(channel);
      assert.equal(await remove(channel, 'HDEL', hash, id), 1);
      assert.deepEqual(await runBesideBusyGroup(channel), ['a1', ...survivor, 'a3', 'a9']);
    });

    it(`the ${what} of one that a dead process holds`, async (t) => {
      const [channel] = await openChannels(t, redis);
      const id = await publishWithRecord(channel);
      await crashWhileHolding(t, channel, 1);
      assert.equal(await remove(channel, 'HDEL', hash, id), 1);
      assert.deepEqual(await runBesideBusyGroup(channel), [...survivor, 'a3', 'a9']);
    });

    it(`the ${what} of one that is running, and then fails`, async (t) => {
      const [channel] = await openChannels(t, redis);
      const id = await publishWithRecord(channel, { maxRetries: 1 });
      let removed = 0;
      const names = await runBesideBusyGroup(channel, async () => {
        if (removed > 0) return;
        removed = await remove(channel, 'HDEL', hash, id);
        fail();
      });
      assert.deepEqual(names, ['a2', ...survivor, 'a3', 'a9']);
    });

    it(`the ${what} of a delayed one at the head of its group`, async (t) => {
      const [channel] = await openChannels(t, redis);
      const id = await publishOverdue(channel);
      await publishNamed(channel, ['a3']);
      assert.equal(await remove(channel, 'HDEL', hash, id), 1);
      assert.deepEqual(await runBesideBusyGroup(channel), ['a3', 'a9']);
    });
  }

  async function removeLeases(channel) {
    const leases = await remove(channel, 'XRANGE', 'turns', '-', '+');
    return remove(channel, 'XDEL', 'turns', ...leases.map(([id]) => id));
  }

  for (const [what, damage] of Object.entries({
    'the lease': removeLeases,
    'all leases': (channel) => remove(channel, 'DEL', 'turns'),
    'the bell': (channel) => remove(channel, 'DEL', 'bell'),
  })) {
    it(`${what}, while a dead process holds a message`, async (t) => {
      const [channel] = await openChannels(t, redis);
      await publishNamed(channel, ['a1', 'a2']);
      await crashWhileHolding(t, channel, 1);
      assert.equal(await damage(channel), 1);
      assert.deepEqual(await runBesideBusyGroup(channel), ['a1', 'a2', 'a9']);
    });

    it(`${what}, while a message runs`, async (t) => {
      const [channel] = await openChannels(t, redis);
      await publishNamed(channel, ['a1', 'a2']);
      let damaged;
      const names = await runBesideBusyGroup(channel, () => (damaged ??= damage(channel)));
      assert.ok((await damaged) > 0);
      // A message that has lost its lease may run again, as after a crash.
      assert.match(names.join(' '), /^a1 (a1 )?a2 a9$/);
    });
  }

  for (const stream of ['turns', 'bell']) {
    it(`the stream of ${stream}, while the consumer is idle`, async (t) => {
      const [channel] = await openChannels(t, redis);
      // A limit keeps the streams there.
      await channel.configure({ concurrency: 5 });
      const starts = recordStarts([channel], { concurrency: 3 });
      await publishNamed(channel, ['a1']);
      await channel.settled(SOON);
      assert.equal(await remove(channel, 'DEL', stream), 1);
      await publishNamed(channel, ['a2', 'a3']);
      await channel.settled(SOON);
      assert.deepEqual(namesOf(starts), ['a1', 'a2', 'a3']);
      await channel.configure({ concurrency: null });
      await untilPlain(redis, channel);
    });
  }
});
