import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { fail, recordStarts } from '../support/handlers.mjs';
import { briefStatus, follow, untilStatus } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { queueError } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const open = await channelsForFile();
const KEPT = { keep: HOUR, maxRetries: 3 };
const isCancelled = (channel, id) => assert.rejects(channel.result(id), queueError('CANCELLED'));

describe('cancel', { concurrency: true }, () => {
  it('removes a message that is waiting, delayed or debounced, and no other', async (t) => {
    const { channel, nothingLeft } = await open(t, KEPT);
    await channel.publish('before');
    const debounce = { key: 'draft', wait: HOUR };
    for (const options of [{}, { id: 'a' }, { delay: HOUR }, { id: 'b', delay: HOUR }, { debounce }]) {
      const { id } = await channel.publish('cancelled', options);
      const waiter = isCancelled(channel, id);
      assert.equal(await channel.cancel(id), 'removed');
      assert.equal(await channel.cancel(id), 'finished');
      await waiter;
    }
    assert.equal(await channel.cancel('nobody'), 'unknown');
    await channel.publish('after');
    const started = recordStarts(channel);
    await nothingLeft();
    assert.deepEqual(started, ['before', 'after']);
  });

  it('stays the outcome when a handler that has lost the message succeeds later', async (t) => {
    const { channel } = await open(t, KEPT);
    const { opened, open: finish } = gate();
    const started = recordStarts(channel, { process: () => opened });
    const { id } = await channel.publish('late');
    await until(() => started.length > 0, 'a start');
    const unsubscribed = channel.unsubscribe();
    assert.equal(await channel.requeue([id]), 1);
    assert.equal(await channel.cancel(id), 'removed');

    finish();
    await unsubscribed;

    assert.equal((await channel.status(id)).state, 'cancelled');
  });

  it('hides a dead letter with the same id only while its outcome is kept', async (t) => {
    const { channel } = await open(t);
    recordStarts(channel, { process: fail });
    await channel.publish('dies', { id: 'a' });
    await untilStatus(channel, 'a', { state: 'dead' });
    // With no consumer, nothing sweeps the outcome away.
    await channel.unsubscribe();
    await channel.publish('cancelled', { id: 'a', keep: 1 });
    assert.equal(await channel.cancel('a'), 'removed');

    await untilStatus(channel, 'a', { state: 'dead' });
    assert.equal(await channel.cancel('a'), 'finished');
  });

  it('never starts a message that was read ahead, even behind a blocked event loop', async (t) => {
    const { channel, worker, nothingLeft } = await open(t, KEPT);
    const runner = await worker();
    // Only quick handlers earn read-ahead, and a busy machine may take it away again.
    const { id, name } = await until(async () => {
      const round = runner.starts.length;
      const messages = [...range(50).map(() => ({})), { name: `blocker ${round}`, act: 'block' }];
      messages.push({ name: `ahead ${round}` });
      const last = (await Promise.all(messages.map((message) => channel.publish(message)))).at(-1);
      await runner.saw('start', `blocker ${round}`);
      if ((await channel.status(last.id)).state === 'active') return { id: last.id, name: `ahead ${round}` };
      runner.unblock();
      await runner.saw('end', `ahead ${round}`);
      return false;
    }, 'a message is read ahead');

    assert.equal(await channel.cancel(id), 'removed');
    runner.unblock();
    await channel.publish({ name: 'next' });
    await runner.saw('end', 'next');
    assert.ok(!runner.startedNames.includes(name));
    await isCancelled(channel, id);
    await nothingLeft();
  });

  it('aborts a handler in another process, which is then not retried', async (t) => {
    const { channel, worker, nothingLeft } = await open(t, KEPT);
    const runner = await worker({ act: 'obey' });
    const { id } = await channel.publish({ name: 'job', step: 'half' });
    const { result } = await follow(channel, id);
    assert.equal(await channel.cancel(id), 'signalled');
    assert.equal((await runner.saw('abort')).reason, 'CANCELLED');
    await assert.rejects(result, queueError('CANCELLED'));
    assert.deepEqual(await briefStatus(channel, id), { state: 'cancelled', retried: 0, progress: 'half' });
    await nothingLeft();
    assert.deepEqual(runner.startedNames, ['job']);
  });

  it('leaves a message done when its handler succeeds anyway, also in a stop', async (t) => {
    const { channel, connect, nothingLeft } = await open(t, KEPT);
    const { channel: other } = await connect();
    const [held, aborts] = [gate(), []];
    const started = recordStarts(other, {
      process: (_, { signal }) => {
        signal.onabort = () => aborts.push(signal.reason.code);
        return held.opened.then(() => 'anyway');
      },
    });
    const { id } = await channel.publish('job');
    await until(() => started.length > 0, 'a start');
    const stopped = other.unsubscribe();
    assert.equal(await channel.cancel(id), 'signalled');
    await until(() => aborts.includes('CANCELLED'), 'the signal');
    held.open();
    await stopped;
    assert.equal(await channel.result(id), 'anyway');
    await nothingLeft();
  });

  it('removes a message between its retries', async (t) => {
    const { channel, nothingLeft } = await open(t, { ...KEPT, backoff: { type: 'fixed', delay: HOUR } });
    const started = recordStarts(channel, { process: fail });
    for (const options of [{}, { id: 'job' }]) {
      const { id } = await channel.publish('job', options);
      await untilStatus(channel, id, { state: 'delayed' });
      assert.equal(await channel.cancel(id), 'removed');
      assert.deepEqual(await briefStatus(channel, id), { state: 'cancelled', retried: 1 });
    }
    await nothingLeft();
    assert.equal(started.length, 2);
  });

  it('answers truly for messages that are just starting, failing or finishing', async (t) => {
    const { channel, connect, nothingLeft } = await open(t, { keep: HOUR, maxRetries: 1_000_000 });
    const work = async (number) => {
      await new Promise((resolve) => setTimeout(resolve, number % 4));
      return number % 2 ? fail() : number;
    };
    const started = recordStarts((await connect()).channel, { concurrency: 4, process: work });
    const race = async (number) => {
      const { id } = await channel.publish(number);
      await new Promise((resolve) => setTimeout(resolve, number % 7));
      const answer = await channel.cancel(id);
      const startsThen = started.filter((each) => each === number).length;
      const end = await channel.result(id).catch((error) => error.code);
      return { number, answer, startsThen, end };
    };
    const races = [];
    for (const round of range(8))
      races.push(...(await Promise.all(range(6).map((at) => race(round * 6 + at)))));
    await nothingLeft();

    for (const { number, answer, startsThen, end } of races) {
      const starts = started.filter((each) => each === number).length;
      const seen = JSON.stringify({ number, answer, startsThen, starts, end });
      assert.equal(starts, startsThen, seen);
      if (number % 2) assert.ok(end === 'CANCELLED' && answer !== 'finished' && answer !== 'unknown', seen);
      else if (answer === 'removed') assert.ok(end === 'CANCELLED' && starts === 0, seen);
      else assert.ok(end === number && starts === 1 && answer !== 'unknown', seen);
    }
  });

  it('stops the retry of a failure that its holder wrote before it heard', async (t) => {
    const { channel, call, worker, nothingLeft } = await open(t, KEPT);
    const runner = await worker({ act: 'hold' });
    const { id } = await channel.publish({ name: 'job' });
    await runner.started(1);
    // The note as cancel leaves it, but with no notice: the holder would find it at its next survey.
    await call('HSET', `{${channel.name}}:held-cancelled`, id, '1');
    await runner.fail('job');
    await untilStatus(channel, id, { state: 'cancelled', retried: 0 });
    await nothingLeft();
    assert.deepEqual(runner.startedNames, ['job']);
  });

  it('is not undone by a crash', async (t) => {
    const { channel, worker, nothingLeft } = await open(t, KEPT);
    const victim = await worker({ act: 'hold', concurrency: 2, lease: 1000 });
    const [early, late] = [await channel.publish({ name: 'early' }), await channel.publish({ name: 'late' })];
    await victim.started(2);
    assert.equal(await channel.cancel(early.id), 'signalled');
    await victim.kill();
    assert.equal(await channel.cancel(late.id), 'signalled');

    const started = recordStarts(channel);
    await Promise.all([early, late].map(({ id }) => untilStatus(channel, id, { state: 'cancelled' })));
    await nothingLeft();
    assert.deepEqual(started, []);
  });

  it('is not undone by requeue, a deadline or a stop that gives up', async (t) => {
    const ends = [
      async ({ channel, id }) => assert.equal(await channel.requeue([id]), 1),
      ({ channel }) => channel.configure({ deadline: 1 }),
      ({ holder }) => holder.queue.close({ timeout: 0 }),
    ];
    const run = async (end) => {
      const { channel, connect, nothingLeft } = await open(t, KEPT);
      const holder = await connect();
      const started = recordStarts(holder.channel, { process: () => gate().opened });
      const { id } = await channel.publish('hung');
      await until(() => started.length > 0, 'a start');
      assert.equal(await channel.cancel(id), 'signalled');
      await end({ channel, holder, id });
      await untilStatus(channel, id, { state: 'cancelled', retried: 0 });
      await channel.configure({ deadline: null });
      await nothingLeft();
      assert.deepEqual(started, ['hung']);
    };
    await Promise.all(ends.map(run));
  });

  it('gives its first answer when that was lost', ONE_SERVER, async (t) => {
    const { channel, connect, proxy } = await open(t);
    const link = await proxy();
    const { channel: far } = await connect({ url: link.url });
    const { id } = await channel.publish('job');
    const [, answer] = await Promise.all([link.loseReply({ reply: /removed/ }), far.cancel(id)]);
    assert.equal(answer, 'removed');
  });
});
