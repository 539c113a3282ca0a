// The two ways in which many publishes become one message: `id` and `debounce`.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { fail, recordStarts } from '../support/handlers.mjs';
import { untilStatus } from '../support/inspect.mjs';
import { contentsOf, range } from '../support/lists.mjs';
import { queueError } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const open = await channelsForFile();

describe('id and debounce', { concurrency: true }, () => {
  it('make one message of publishes from two processes at once', async (t) => {
    const { channel, worker, nothingLeft } = await open(t);
    await channel.pause();
    const workers = await Promise.all(range(2).map(() => worker()));
    const options = range(20).flatMap((key) => [
      { id: `job ${key}` },
      { debounce: { key: `${key}`, wait: HOUR } },
    ]);
    const publish = (each, name) =>
      Promise.all(workers.map((one) => one.callChannel('publish', { name }, each)));
    for (const answers of await Promise.all(options.map(publish))) {
      assert.equal(answers.filter(({ duplicate }) => !duplicate).length, 1);
      assert.equal(new Set(answers.map(({ id }) => id)).size, 1);
    }
    assert.equal(await channel.runDelayed({ all: true }), 20);
    await channel.resume();
    await nothingLeft();
    await Promise.all(workers.map((one) => one.kill()));
    assert.deepEqual(
      workers.flatMap((one) => one.startedNames).toSorted((a, b) => a - b),
      range(40),
    );
  });

  it('store one message when the reply is lost, though it has run meanwhile', ONE_SERVER, async (t) => {
    const { channel, connect, proxy, nothingLeft } = await open(t);
    const link = await proxy();
    const { channel: far } = await connect({ url: link.url });
    const started = recordStarts(channel);
    for (const [at, options] of [{ id: 'job' }, { debounce: { key: 'draft', wait: 1 } }].entries()) {
      const lost = link.loseReply({ request: /payload/, reply: /\$\d+\r\n\x91\x91/, silently: true });
      const published = far.publish(`payload ${at}`, options);
      await lost;
      await until(() => started.length > at, 'the message runs');
      await channel.settled();
      link.restore();
      assert.equal((await published).duplicate, false);
    }
    await nothingLeft();
    assert.deepEqual(started, ['payload 0', 'payload 1']);
  });
});

describe('id', { concurrency: true }, () => {
  it('is taken while its message is delayed, waiting, running or between retries, and then free', async (t) => {
    const { channel, nothingLeft } = await open(t, {
      maxRetries: 1,
      backoff: { type: 'fixed', delay: HOUR },
    });
    const [id, held] = ['job', gate()];
    const isTakenWhile = async (state) => {
      await untilStatus(channel, id, { state });
      for (const options of [{ id }, { id, delay: 1 }])
        assert.deepEqual(await channel.publish('copy', options), { id, duplicate: true });
    };
    await channel.publish('first', { id, delay: HOUR });
    await isTakenWhile('delayed');
    await channel.runDelayed([id]);
    await isTakenWhile('waiting');
    const started = recordStarts(channel, {
      process: (message, { retried }) =>
        message === 'first' && retried === 0 ? held.opened.then(fail) : undefined,
    });
    await isTakenWhile('active');
    held.open();
    await isTakenWhile('delayed');
    await channel.runDelayed([id]);
    await channel.settled();
    assert.deepEqual(await channel.publish('second', { id }), { id, duplicate: false });
    await nothingLeft();
    assert.deepEqual(started, ['first', 'first', 'second']);
  });

  it('may be any text', async (t) => {
    const { channel, nothingLeft } = await open(t, { keep: HOUR, maxRetries: 1 });
    const ids = [
      '-',
      '+',
      '0-0',
      '1-1',
      '=a',
      '!stream',
      '%20',
      'a b\n\0',
      '{x}',
      'debounce:a',
      'id:',
      'é'.repeat(512),
    ];
    await channel.publish('bystander', { debounce: { key: 'a', wait: HOUR } });
    for (const id of ids) {
      assert.deepEqual(await channel.publish(id, { id }), { id, duplicate: false });
      assert.deepEqual(await channel.publish(id, { id }), { id, duplicate: true });
    }
    recordStarts(channel, {
      process: (message, { messageId, retried }) => (retried ? [message, messageId] : fail()),
    });
    for (const id of ids) assert.deepEqual(await channel.result(id), [id, id]);
    assert.equal(await channel.clear(), 1);
    await nothingLeft();
  });

  it('never collides with a generated one, and is found in either form', async (t) => {
    const { channel, nothingLeft } = await open(t, { keep: HOUR });
    for (const options of [{}, { delay: HOUR }]) {
      const { id } = await channel.publish('generated', options);
      assert.deepEqual(await channel.publish('own', { id }), { id: `id:${id}`, duplicate: false });
      assert.deepEqual(await channel.publish('own', { id }), { id: `id:${id}`, duplicate: true });
      assert.equal(await channel.cancel(`id:${id}`), 'removed');
      assert.notEqual((await channel.status(id)).state, 'cancelled');
      assert.equal(await channel.cancel(id), 'removed');
    }
    const id = '1700000000000-0';
    await channel.publish('own', { id });
    recordStarts(channel, { process: (_, { messageId }) => messageId });
    for (const form of [id, `id:${id}`]) {
      assert.equal(await channel.result(form), `id:${id}`);
      assert.equal((await channel.status(form)).state, 'done');
      assert.equal(await channel.cancel(form), 'finished');
    }
    await nothingLeft();
  });

  it('keeps its dead letter from a replay while in use, and then names the replayed message', async (t) => {
    const { channel, nothingLeft } = await open(t, { keep: HOUR });
    const id = 'job';
    const started = recordStarts(channel, { process: (message) => (message === 'bad' ? fail() : message) });
    await channel.publish('bad', { id });
    await assert.rejects(channel.result(id), queueError('MESSAGE_FAILED'));
    assert.equal((await channel.publish('good', { id, delay: HOUR })).duplicate, false);
    for (const selection of [[id], { all: true }])
      assert.equal((await channel.replay(selection)).replayed, 0);
    assert.deepEqual(contentsOf(await channel.deadLetters()), ['bad']);

    await channel.runDelayed([id]);
    assert.equal(await channel.result(id), 'good');
    assert.equal((await channel.replay([id])).replayed, 1);
    await assert.rejects(channel.result(id), queueError('MESSAGE_FAILED'));
    assert.deepEqual(started, ['bad', 'good', 'bad']);
    await channel.purge({ all: true });
    await nothingLeft();
  });
});

describe('debounce', { concurrency: true }, () => {
  it('is due wait after the last publish, and at most maxWait after the first', async (t) => {
    const { channel, call } = await open(t);
    const now = async () => {
      const [seconds, micros] = await call('TIME');
      return seconds * 1000 + Math.floor(micros / 1000);
    };
    const publish = async (message, debounce) => {
      const before = await now();
      const { id } = await channel.publish(message, { debounce: { key: 'draft', ...debounce } });
      const { dueAt } = await channel.status(id);
      return { id, dueAt, before, after: await now() };
    };
    const isDue = (dueAt, wait, { before, after }) =>
      assert.ok(dueAt >= before + wait && dueAt <= after + wait + 1000, `${dueAt - before} ms, not ${wait}`);

    const first = await publish('first', { wait: HOUR, maxWait: 3 * HOUR });
    isDue(first.dueAt, HOUR, first);
    const second = await publish('second', { wait: 2 * HOUR, maxWait: 3 * HOUR });
    isDue(second.dueAt, 2 * HOUR, second);
    const third = await publish('third', { wait: 3 * HOUR, maxWait: 3 * HOUR });
    assert.deepEqual([third.id, third.dueAt], [first.id, first.dueAt + 2 * HOUR]);
    const [{ messageId, content }, ...others] = await channel.delayed();
    assert.deepEqual([messageId, content, others], [first.id, 'third', []]);
  });

  it('runs by maxWait though the publishes never stop, and loses no last payload', async (t) => {
    const { channel, nothingLeft } = await open(t, { keep: HOUR });
    const started = recordStarts(channel, { process: (number) => number });
    const [lastOf, debounce] = [new Map(), { key: 'draft', wait: 200, maxWait: 200 }];
    let count = 0;
    await until(async () => {
      lastOf.set((await channel.publish((count += 1), { debounce })).id, count);
      return started.length >= 3;
    }, 'three runs');
    for (const [id, last] of lastOf) assert.equal(await channel.result(id), last);
    assert.deepEqual(started, [...lastOf.values()]);
    await nothingLeft();
  });

  it('makes one more message of the publishes that come while it runs, and leaves its retry alone', async (t) => {
    const { channel, nothingLeft } = await open(t, {
      maxRetries: 1,
      backoff: { type: 'fixed', delay: HOUR },
    });
    const held = gate();
    const publish = (message, wait) => channel.publish(message, { debounce: { key: 'draft', wait } });
    const started = recordStarts(channel, {
      process: () => (started.length === 1 ? held.opened.then(fail) : undefined),
    });
    const first = await publish('first', 1);
    await until(() => started.length > 0, 'a start');
    const second = await publish('second', 2 * HOUR);
    assert.ok(!second.duplicate && second.id !== first.id);
    held.open();
    await untilStatus(channel, first.id, { state: 'delayed' });
    assert.deepEqual(await publish('third', 2 * HOUR), { id: second.id, duplicate: true });
    assert.equal(await channel.runDelayed([first.id, second.id]), 2);
    await nothingLeft();
    assert.deepEqual(started.toSorted(), ['first', 'first', 'third']);
  });
});
