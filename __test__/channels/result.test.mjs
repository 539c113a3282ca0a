import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { describe, it } from 'node:test';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { fail, recordStarts } from '../support/handlers.mjs';
import { briefStatus, follow, untilStatus } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { queueError } from '../support/queue.mjs';
import { keyOf } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const open = await channelsForFile();
const MIB = 1 << 20;

describe('result', { concurrency: true }, () => {
  it('comes from another process, whether asked before, during or after the run', async (t) => {
    const { channel, worker, nothingLeft } = await open(t, { keep: HOUR });
    const { id } = await channel.publish({ name: 'job', step: 1 });
    const before = channel.result(id);
    const runner = await worker({ act: 'hold' });
    const { result: during } = await follow(channel, id);
    await runner.finish('job', { total: 7 });
    assert.deepEqual(await Promise.all([before, during]), [{ total: 7 }, { total: 7 }]);
    assert.deepEqual(await channel.result(id), { total: 7 });
    assert.deepEqual(await runner.callChannel('result', id), { total: 7 });
    await nothingLeft();
  });

  it('misses none of many messages that end while it is being asked', async (t) => {
    const { channel, connect, nothingLeft } = await open(t, { keep: HOUR, maxRetries: 1 });
    const double = (number, { retried }) => (number % 3 === 0 && retried === 0 ? fail() : number * 2);
    recordStarts((await connect()).channel, { concurrency: 8, process: double });
    const ask = async (number) => {
      const options = [{}, { id: `job ${number}` }, { delay: 1 }, { backoff: { type: 'fixed', delay: 1 } }];
      return channel.result((await channel.publish(number, options[number % 4])).id);
    };
    assert.deepEqual(
      await Promise.all(range(200).map(ask)),
      range(200).map((number) => number * 2),
    );
    await nothingLeft();
  });

  it('comes when the message ended while the waiter was cut off', ONE_SERVER, async (t) => {
    const { channel, connect, proxy } = await open(t, { keep: HOUR });
    const [link, held] = [await proxy(), gate()];
    recordStarts(channel, { process: (_, { progress }) => (progress(1), held.opened.then(() => 'late')) });
    const { id } = await channel.publish('job');
    const { result } = await follow((await connect({ url: link.url })).channel, id);
    link.refuse();
    held.open();
    await untilStatus(channel, id, { state: 'done' });
    link.restore();
    assert.equal(await result, 'late');
  });

  it('is that of the second run, after a kill between return and acknowledgement', ONE_SERVER, async (t) => {
    const { channel, worker, proxy, nothingLeft } = await open(t, { keep: HOUR });
    const link = await proxy();
    const victim = await worker({ url: link.url, act: 'hold', lease: 1000 });
    const { id } = await channel.publish({ name: 'job', step: 1 }, { id: 'job' });
    const { result } = await follow(channel, id);
    link.stall();
    await victim.finish('job', 'never stored');
    await victim.saw('end');
    await victim.kill();
    link.refuse();
    assert.deepEqual(await briefStatus(channel, id), { state: 'active', retried: 0, progress: 1 });
    assert.equal((await channel.publish({}, { id })).duplicate, true);

    recordStarts(channel, { process: (_, { deliveries }) => `delivery ${deliveries}` });
    assert.equal(await result, 'delivery 2');
    await nothingLeft();
  });

  it('is that of the second run, after a kill as the handler returns', async (t) => {
    const { channel, worker, nothingLeft } = await open(t, { keep: HOUR });
    const victim = await worker({ act: 'killOnReturn', lease: 1000 });
    const result = channel.result((await channel.publish({ name: 'job' })).id);
    await until(() => victim.exit, 'the end of the process');
    recordStarts(channel, { process: (_, { deliveries }) => `delivery ${deliveries}` });
    assert.equal(await result, 'delivery 2');
    await nothingLeft();
  });

  it("is not replaced by a late success of the id's earlier message", async (t) => {
    const { channel, worker, nothingLeft } = await open(t, { keep: HOUR });
    const slow = await worker({ act: 'hold' });
    await channel.publish({ name: 'first' }, { id: 'job' });
    await slow.started(1);
    await slow.call('unsubscribe', channel.name);
    await channel.requeue(['job']);
    recordStarts(channel, { process: ({ name }) => name });
    assert.equal(await channel.result('job'), 'first');
    await channel.publish({ name: 'second' }, { id: 'job' });
    assert.equal(await channel.result('job'), 'second');

    await slow.finish('first', 'late');
    await slow.call('close');
    assert.equal(await channel.result('job'), 'second');
    await nothingLeft();
  });

  it('is gone, with its key, once keep has passed', async (t) => {
    const { channel, call, nothingLeft } = await open(t, { keep: 100 });
    const [done, cancelled] = [await channel.publish(1, { id: 'job' }), await channel.publish(2)];
    await channel.cancel(cancelled.id);
    recordStarts(channel);
    await nothingLeft();
    const kept = ['queue-outcomes', 'queue-names'].map((end) => keyOf(channel.name, end));
    await until(async () => (await call('EXISTS', ...kept)) === 0, 'no kept outcome');
    for (const { id } of [done, cancelled]) {
      assert.equal(await channel.status(id), null);
      await assert.rejects(channel.result(id), queueError('NOT_FOUND'));
    }
  });

  it('rejects for a message that is unknown, not kept or cleared, and ends by timeout or signal', async (t) => {
    const { channel } = await open(t);
    await assert.rejects(channel.result('nobody'), queueError('NOT_FOUND'));
    await assert.rejects(channel.result((await channel.publish(1)).id), queueError('NOT_FOUND', 'keep'));

    const { id } = await channel.publish(2, { keep: HOUR });
    const cleared = assert.rejects(channel.result(id), queueError('NOT_FOUND'));
    const stop = new AbortController();
    const stopped = assert.rejects(channel.result(id, { signal: stop.signal }), /enough/);
    await assert.rejects(channel.result(id, { timeout: 20 }), queueError('TIMEOUT'));
    stop.abort(new Error('enough'));
    await stopped;
    assert.equal((await channel.status(id)).state, 'waiting');
    await channel.clear();
    await cleared;
  });

  it('puts one listener on a signal that many calls share, for as long as one of them waits', async (t) => {
    const { channel } = await open(t, { keep: HOUR });
    const [first, second] = [await channel.publish(1), await channel.publish(2)];
    const stop = new AbortController();
    const listeners = () => getEventListeners(stop.signal, 'abort').length;
    const rejections = ({ id }, expected) =>
      Promise.all(range(50).map(() => assert.rejects(channel.result(id, { signal: stop.signal }), expected)));

    await rejections({ id: 'nobody' }, queueError('NOT_FOUND'));
    assert.equal(listeners(), 0);
    const [cancelled, stopped] = [rejections(first, queueError('CANCELLED')), rejections(second, /enough/)];
    assert.equal(listeners(), 1);
    await channel.cancel(first.id);
    await cancelled;
    assert.equal(listeners(), 1);
    stop.abort(new Error('enough'));
    await stopped;
    await rejections(second, /enough/);
    assert.equal(listeners(), 0);
  });

  it('rejects when its adapter closes', async (t) => {
    const { queue, channel } = await open(t, { keep: HOUR });
    const { id } = await channel.publish(1);
    const closed = assert.rejects(channel.result(id), queueError('CLOSED'));
    await queue.close();
    await closed;
  });

  it('gives any JSON of up to 1 MiB, and says why it has no other, with the message done', async (t) => {
    const { channel, nothingLeft } = await open(t, { keep: HOUR, maxRetries: 3 });
    const circle = {};
    circle.self = circle;
    const good = [undefined, null, false, 0, '', 'é\0"\u{1F600}', 'x'.repeat(MIB - 2)];
    const bad = ['x'.repeat(MIB - 1), 'é'.repeat(MIB / 2), 1n, circle, () => {}, new Map([[1, 2]])];
    const all = [...good, ...bad];
    const started = recordStarts(channel, { process: (at) => all[at] });
    for (const [at, value] of all.entries()) {
      const { id } = await channel.publish(at);
      if (at < good.length) assert.equal(await channel.result(id), value);
      else await assert.rejects(channel.result(id), queueError('INVALID_RESULT', /is done, but .*JSON/));
      const { state, error } = await channel.status(id);
      assert.deepEqual([state, error === undefined], ['done', at < good.length]);
    }
    assert.deepEqual(started, range(all.length));
    await nothingLeft();
  });
});

it('result comes though the server drops every connection as the message ends', async (t) => {
  const { channel, call, nothingLeft } = await open(t, { keep: HOUR });
  const held = gate();
  recordStarts(channel, { process: (_, { progress }) => (progress(1), held.opened.then(() => 'done')) });
  const { result } = await follow(channel, (await channel.publish('job')).id);
  for (const type of ['pubsub', 'normal']) await call('CLIENT', 'KILL', 'TYPE', type);
  held.open();
  assert.equal(await result, 'done');
  await nothingLeft();
});
