import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { serverForFile } from '../support/channel.mjs';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { openChannels, publishAll, publishGrouped, queueError } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await serverForFile();

describe('limits', { concurrency: true }, () => {
  it('concurrency holds over all instances, for plain messages too', async (t) => {
    const channels = await openChannels(t, redis, 3);
    const [{ queue, name }] = channels;
    await publishAll(queue, name, range(60));
    await channels[0].configure({ concurrency: 3 });
    const full = gate();
    let [running, most] = [0, 0];
    const starts = recordStarts(channels, {
      concurrency: 5,
      async process() {
        most = Math.max(most, ++running);
        if (running === 3) full.open();
        await full.opened;
        await sleep(1);
        running--;
      },
    });
    await channels[0].settled({ timeout: 20_000 });
    assert.deepEqual([starts.length, most], [60, 3]);
  });

  it('a rate lets its burst through, and no more until it is raised', async (t) => {
    const channels = await openChannels(t, redis, 2);
    await channels[0].configure({ rate: { max: 1, per: HOUR, burst: 3 } });
    await Promise.all(range(6).map((number) => channels[0].publish(number)));
    const starts = recordStarts(channels, { concurrency: 10 });
    await until(async () => starts.length >= 3 && (await channels[0].stats()).active === 0, 'the burst');
    assert.equal((await channels[0].stats()).waiting, 3);
    await channels[0].configure({ rate: { max: 100, per: 1000 } });
    await untilAttempts(starts, 6);
  });

  it('each group has its own rate, which one group can override', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.configure({ groups: { rate: { max: 1, per: HOUR } } });
    await channel.configure({ rate: { max: 200, per: 1000 } }, { group: 'c' });
    await publishGrouped(channel, ['a1', 'a2', 'b1', 'b2', 'c1', 'c2', 'c3']);
    const starts = recordStarts([channel]);
    await untilAttempts(starts, 5);
    assert.deepEqual(starts, ['a1', 'b1', 'c1', 'c2', 'c3']);
    await channel.configure({ groups: null });
    await untilAttempts(starts, 7);
  });

  it('a group with a concurrency starts that many, in order', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.configure({ groups: { concurrency: 2 } });
    await publishGrouped(channel, ['a1', 'a2', 'a3', 'b1']);
    const held = gate();
    const starts = recordStarts([channel], { concurrency: 10, process: () => held.opened });
    await untilAttempts(starts, 3);
    assert.deepEqual(starts, ['a1', 'b1', 'a2']);
    await channel.configure({ groups: { concurrency: 3 } });
    await untilAttempts(starts, 4);
    held.open();
  });

  it('refuse a grouped message at a bound, and evict none', async (t) => {
    const [channel] = await openChannels(t, redis, 1, { maxLen: 3, overflow: 'dead-letter' });
    await channel.configure({ groups: { maxLen: 2 } });
    await publishGrouped(channel, ['a1', 'a2']);
    await assert.rejects(publishGrouped(channel, ['a3']), queueError('QUEUE_FULL', /group/));
    await channel.publish('p1');
    await assert.rejects(publishGrouped(channel, ['b1']), queueError('QUEUE_FULL', 'maxLen (3)'));
    await channel.publish('p2');
    assert.deepEqual((await channel.waiting()).map(({ content }) => content).sort(), ['a1', 'a2', 'p2']);
    assert.equal(await channel.clear(), 3);
    assert.deepEqual(await channel.groups(), []);
  });

  it("RetryLater rests a whole channel, through the host's interface too", async (t) => {
    const [{ queue, name }] = await openChannels(t, redis);
    await publishAll(queue, name, range(5));
    const starts = [];
    queue.subscribe(name, {
      process(number, { retried }) {
        starts.push({ number, retried, at: Date.now() });
        if (starts.length === 1) throw new RetryLater(300, { scope: 'channel' });
      },
    });
    await untilAttempts(starts, 6);
    assert.ok(starts[1].at - starts[0].at >= 300, 'nothing starts during the rest');
    assert.deepEqual(starts.map(({ number }) => number).sort(), [0, 0, 1, 2, 3, 4]);
    assert.ok(starts.every(({ retried }) => retried === 0));
  });
});
