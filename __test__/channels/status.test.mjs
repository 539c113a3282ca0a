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

describe('status', { concurrency: true }, () => {
  for (const [kind, options] of [
    ['generated', {}],
    ["caller's", { id: 'job' }],
  ]) {
    it(`follows a ${kind} id through release, recovery, retry, dead letter and replay`, async (t) => {
      const backoff = { type: 'fixed', delay: HOUR };
      const { channel, worker, nothingLeft } = await open(t, { keep: HOUR, maxRetries: 1, backoff });
      const { id } = await channel.publish({ name: 'job' }, options);
      const is = async (state, retried) =>
        assert.deepEqual(await briefStatus(channel, id), { state, retried });
      await is('waiting', 0);

      const victim = await worker({ act: 'hold', lease: 1000 });
      await victim.started(1);
      await is('active', 0);
      await victim.kill();
      await is('active', 0);

      const runner = await worker({ act: 'hold', concurrency: 2 });
      assert.equal((await runner.started(1))[0].deliveries, 2);
      await is('active', 0);
      await runner.fail('job');
      const { dueAt } = await untilStatus(channel, id, { state: 'delayed', retried: 1 });
      assert.equal(dueAt, (await channel.delayed())[0].dueAt);

      await channel.runDelayed([id]);
      await runner.started(2);
      await is('active', 1);
      await runner.call('close', { timeout: 0 });
      await is('waiting', 1);

      recordStarts(channel, { process: fail });
      const { error } = await untilStatus(channel, id, { state: 'dead', retried: 1 });
      assert.match(error, /the handler failed/);
      assert.equal(await channel.cancel(id), 'finished');
      await channel.unsubscribe();

      await channel.replay([id]);
      await is('waiting', 0);
      recordStarts(channel, { process: () => 'at last' });
      assert.equal(await channel.result(id), 'at last');
      await nothingLeft();
    });
  }

  it("never loses sight of a message that keeps moving, even one of the host's interface", async (t) => {
    const { queue, channel } = await open(t);
    const { id } = await queue.enqueue(channel.name, 1, {
      maxRetries: 40,
      backoff: { type: 'fixed', delay: 1 },
    });
    recordStarts(channel, { process: fail });
    let retried = 0;
    const isDead = async () => {
      const status = await channel.status(id);
      assert.ok(status?.retried >= retried, JSON.stringify(status));
      retried = status.retried;
      return status.state === 'dead';
    };
    await until(isDead, 'a dead letter', { interval: 0 });
    assert.equal(retried, 40);
  });
});

describe('progress', { concurrency: true }, () => {
  it('is written at most ten times a second, and the latest stays', async (t) => {
    const { channel, nothingLeft } = await open(t, { keep: HOUR });
    const [{ id }, seen, start] = [await channel.publish('job'), new Set(), performance.now()];
    let step = 0;
    recordStarts(channel, {
      process: (_, { progress }) =>
        until(() => (progress((step += 1)), seen.size > 4), 'five', { interval: 1 }),
    });
    const isDone = async () => {
      const { state, progress } = await channel.status(id);
      if (state === 'active' && progress) seen.add(progress);
      return state === 'done';
    };
    await until(isDone, 'the end', { interval: 1 });
    assert.ok(seen.size <= 1 + (performance.now() - start) / 100, `${seen.size} values`);
    assert.equal((await channel.status(id)).progress, step);
    await nothingLeft();
  });

  it('takes JSON of up to 16 KiB, and refuses the rest by name', async (t) => {
    const { channel } = await open(t, { keep: HOUR });
    const largest = 'x'.repeat(16_384 - 2);
    recordStarts(channel, {
      process: (_, { progress }) => {
        progress(largest);
        assert.throws(() => progress(`${largest}x`), queueError('INVALID_ARGUMENT', 'progress', '16384'));
        for (const value of [undefined, 1n, () => {}])
          assert.throws(() => progress(value), queueError('INVALID_ARGUMENT', 'progress', 'JSON'));
      },
    });
    const { id } = await channel.publish('job');
    await channel.result(id);
    assert.equal((await channel.status(id)).progress, largest);
  });

  it('does not throw while Redis is away, and is written when it is back', ONE_SERVER, async (t) => {
    const { channel, connect, proxy, nothingLeft } = await open(t, { keep: HOUR });
    const [link, held] = [await proxy(), gate()];
    const far = await connect({ url: link.url });
    let report;
    recordStarts(far.channel, { process: (_, { progress }) => ((report = progress), held.opened) });
    const { id } = await channel.publish('job');
    await until(() => report, 'a start');
    link.refuse();
    range(100).forEach((step) => report(step));
    await until(() => far.queue.logs.some(({ message }) => /outage began/.test(message)), 'an outage');
    link.restore();
    await untilStatus(channel, id, { state: 'active', progress: 99 });
    held.open();
    await channel.result(id);
    report('too late');
    assert.equal((await channel.status(id)).progress, 99);
    await nothingLeft();
  });

  it('goes with a message to its retry and its dead letter', async (t) => {
    const { channel } = await open(t, { maxRetries: 1, backoff: { type: 'fixed', delay: HOUR } });
    recordStarts(channel, { process: (_, { progress, retried }) => (progress({ retried }), fail()) });
    const { id } = await channel.publish('job');
    await untilStatus(channel, id, { state: 'delayed', progress: { retried: 0 } });
    await channel.runDelayed([id]);
    await untilStatus(channel, id, { state: 'dead', progress: { retried: 1 } });
  });

  it('leaves nothing behind a message that was given back at a stop', async (t) => {
    const { channel, connect, nothingLeft } = await open(t, { keep: HOUR });
    const holder = await connect();
    recordStarts(holder.channel, { process: (_, { progress }) => (progress(1), gate().opened) });
    const { id } = await channel.publish('job');
    const { result } = await follow(channel, id);
    await holder.queue.close({ timeout: 0 });
    assert.equal(await channel.clear(), 1);
    await nothingLeft();
    await assert.rejects(result, queueError('NOT_FOUND'));
  });
});

describe('waiting and clear', { concurrency: true }, () => {
  it('page through what has not started, also when the last one listed has gone', async (t) => {
    const { channel } = await open(t);
    const started = recordStarts(channel, { process: () => gate().opened });
    await channel.publish('running');
    await until(() => started.length > 0, 'a start');
    await Promise.all(
      range(400).map((number) => channel.publish(number, number % 2 ? { id: `job ${number}` } : {})),
    );
    await channel.publish('delayed', { delay: HOUR });

    const listed = [];
    for (let page; (page = await channel.waiting({ limit: 300, after: listed.at(-1)?.id })).length > 0;) {
      assert.equal(page.length, Math.min(300, 400 - listed.length));
      listed.push(...page);
      assert.equal(await channel.cancel(page.at(-1).messageId), 'removed');
    }
    assert.deepEqual(
      listed.map(({ content }) => content),
      range(400),
    );
    assert.equal(listed[1].messageId, 'job 1');
  });

  it('delete all that is waiting or delayed, but not what runs, and free the ids', async (t) => {
    const { channel, nothingLeft } = await open(t);
    const held = gate();
    const started = recordStarts(channel, { process: () => held.opened });
    await channel.publish('running', { id: 'running' });
    await until(() => started.length > 0, 'a start');
    const options = (at) => [
      {},
      { id: `${at}` },
      { id: `${at}`, delay: HOUR },
      { debounce: { key: `${at}`, wait: HOUR } },
    ];
    await Promise.all(range(600).map((at) => channel.publish(at, options(at)[at % 4])));

    assert.equal(await channel.clear(), 600);
    assert.equal((await channel.status('running')).state, 'active');
    for (const id of ['1', '2']) assert.equal((await channel.publish(id, { id })).duplicate, false);
    held.open();
    await nothingLeft();
    assert.deepEqual(started, ['running', '1', '2']);
  });

  it('count each message once when a reply is lost', ONE_SERVER, async (t) => {
    const { channel, connect, proxy } = await open(t);
    const link = await proxy();
    const { channel: far } = await connect({ url: link.url });
    await Promise.all(range(300).map((number) => channel.publish(number)));
    const [, count] = await Promise.all([link.loseReply({ reply: /moved/ }), far.clear()]);
    assert.equal(count, 300);
  });
});
