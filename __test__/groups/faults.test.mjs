// Nothing leaves a group or a permit blocked, and a plain channel pays for none of it.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { ONE_SERVER, serverForFile } from '../channel/support.mjs';
import { monitorLines } from '../support/monitor.mjs';
import { startProxy } from '../support/proxy.mjs';
import { connectQueue, fail } from '../support/queue.mjs';
import { blockedReaders, redisForTest } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';
import { startWorker } from '../support/worker.mjs';
import {
  HOUR,
  callFor,
  openChannels,
  publishGrouped,
  recordStarts,
  untilPlain,
  untilStarts,
} from './support.mjs';

const redis = await serverForFile();
const SOON = { timeout: 20_000 };

const publishNamed = (channel, names, acts = {}) =>
  Promise.all(names.map((name) => channel.publish({ name, act: acts[name] }, { group: name[0] })));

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
    const [{ id: entry }] = await holder.started(1);
    await callFor(
      redis,
      channel,
      'XCLAIM',
      `{${channel.name}}:ruled-messages`,
      'DIGIFORCE_APP',
      'other',
      '0',
      entry,
      'RETRYCOUNT',
      '2',
    );
    await holder.finish('a1', 'late');
    await holder.call('drain');
    assert.deepEqual(holder.startedNames, ['a1']);
    assert.equal((await channel.status(id)).state, 'active');
    assert.equal(await callFor(redis, channel, 'EXISTS', `{${channel.name}}:kept-outcome:${id}`), 0);
  });

  it('an entry that is deleted by hand blocks nothing: waiting, resting or held by a dead process', async (t) => {
    const [channel] = await openChannels(t, redis);
    const stream = `{${channel.name}}:ruled-messages`;
    const [held, waiting] = await publishNamed(channel, ['a1', 'a2', 'a3']);
    await crashWhileHolding(t, channel, 1);
    await callFor(redis, channel, 'XDEL', stream, held.id, waiting.id);
    await channel.publish(
      { name: 'b1' },
      { group: 'b', maxRetries: 1, backoff: { type: 'fixed', delay: HOUR } },
    );
    await publishNamed(channel, ['b2']);
    const starts = recordStarts([channel], { process: ({ name }) => name === 'b1' && fail() });
    const resting = await until(
      async () => (await channel.waiting()).find(({ content, retried }) => content.name === 'b1' && retried),
      'the retry',
    );
    await callFor(redis, channel, 'XDEL', stream, resting.id);
    await untilStarts(starts, 3);
    assert.deepEqual(starts.map(({ name }) => name).toSorted(), ['a3', 'b1', 'b2']);
    await untilPlain(redis, channel);
  });

  for (const [step, trap] of [
    ['a publish', { request: /"a2"/ }],
    ['an admission', { reply: /"a2"/ }],
    ['a retry', { request: /retried/ }],
    ['a success', { request: /message_ids/ }],
  ]) {
    it(`a lost reply to ${step} costs no order, delivery or lease`, ONE_SERVER, async (t) => {
      const proxy = await startProxy(redis.url);
      t.after(() => t.after(() => proxy.close()));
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
      await untilStarts(seen, 4);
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

      async function mark(word) {
        await server.client.echo(word);
        return (
          (await until(() => lines.findIndex((line) => line.endsWith(`"${word}"`)) + 1, 'the monitor')) - 1
        );
      }
      /** The commands that write or read messages, while one passes. */
      async function commandsOf(message) {
        await until(() => blockedReaders(server.client), 'a read blocks');
        const from = await mark(`from ${message}`);
        await channel.publish(message);
        await until(
          async () => starts.includes(message) && (await server.client.xLen('jobs')) === 0,
          'the end',
        );
        const commands = lines
          .slice(from, await mark(`to ${message}`))
          .map((line) => /\] "(\w+)" ?("[^"]*")?/.exec(line));
        return commands
          .map(([, name, key]) => `${name.toUpperCase()} ${key}`)
          .filter((command) => /^(X(ADD|ACK|DEL|CLAIM|GROUP)|Z(?!CARD)|PUBLISH)/.test(command))
          .filter((command) => !command.includes('channel-registry'));
      }

      const plain = ['XADD "jobs"', 'XACK "jobs"', 'XDEL "jobs"'];
      await until(
        () => lines.some((line) => /"PUBLISH" .*"echo /.test(line)),
        'the adapter tries its notices',
      );
      assert.deepEqual(await commandsOf('before'), plain);
      await channel.configure({ concurrency: 5, groups: { rate: { max: 100, per: 1000 } } });
      await publishGrouped(channel, ['a1', 'a2']);
      await channel.publish('urgent', { priority: 1 });
      await untilStarts(starts, 4);
      await channel.configure({ concurrency: null });
      await until(async () => (await server.client.keys('*ruled*')).length === 0, 'a plain channel');
      await commandsOf('between');
      assert.deepEqual(await commandsOf('after'), plain);
    },
  );
});
