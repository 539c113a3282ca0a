// One instance stores a setting. Another, with other options, obeys it through the host's interface.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { fail, record } from '../support/handlers.mjs';
import { untilDead, untilStatus } from '../support/inspect.mjs';
import { contentsOf, range } from '../support/lists.mjs';
import { publishAll, queueError } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';

const open = await channelsForFile();

describe('stored settings', { concurrency: true }, () => {
  it('override maxLen and overflow, until they are removed', async (t) => {
    const { channel, connect } = await open(t);
    const { queue: host } = await connect({ maxLen: 4, overflow: 'reject' });
    await channel.configure({ maxLen: 2, overflow: 'dead-letter' });
    await publishAll(host, channel.name, range(3));
    await channel.configure({ overflow: 'drop' });
    await host.publish(channel.name, 3);
    assert.deepEqual(contentsOf(await channel.waiting()), [2, 3]);
    assert.deepEqual(contentsOf(await channel.deadLetters()), [0]);

    await channel.configure({ overflow: null });
    await assert.rejects(host.publish(channel.name, 4), queueError('QUEUE_FULL', 'maxLen (2)'));
    assert.deepEqual(await channel.replay({ all: true }), { replayed: 1, remaining: 0 });
    await channel.configure({ maxLen: null });
    await host.publish(channel.name, 4);
    await assert.rejects(host.publish(channel.name, 5), queueError('QUEUE_FULL', 'maxLen (4)'));
  });

  it('override deadLetterMaxLen', async (t) => {
    const { channel, connect } = await open(t);
    const { queue: host } = await connect();
    record(host, channel.name, { process: fail });
    await channel.configure({ deadLetterMaxLen: 2 });
    await publishAll(host, channel.name, range(5));
    await channel.settled();
    assert.deepEqual(contentsOf(await channel.deadLetters()), [3, 4]);
  });

  it('set a deadline for a handler that is running already', async (t) => {
    const { queue, channel, worker } = await open(t);
    const runner = await worker({ act: 'hold' });
    await runner.call('publish', channel.name, { name: 'hung' });
    await runner.started(1);
    await channel.configure({ deadline: 50 });
    assert.equal((await runner.saw('abort')).reason, 'TimeoutError');
    const [{ error }] = await untilDead(queue, channel.name, 1);
    assert.match(error, /deadline \(50 ms\)/);
  });

  it("set the backoff of a subscriber's first message, which was waiting already", async (t) => {
    const { channel, connect } = await open(t);
    const { queue: host } = await connect({ backoff: { type: 'fixed', delay: 1 } });
    const { id } = await host.enqueue(channel.name, 'job', { maxRetries: 1 });
    await channel.configure({ backoff: { type: 'fixed', delay: HOUR } });
    const attempts = record(host, channel.name, { process: fail });
    const { dueAt } = await untilStatus(channel, id, { state: 'delayed' });
    assert.ok(dueAt > Date.now() + HOUR / 4);
    assert.equal(attempts.length, 1);
  });

  it('keep every change of those that are made at once, and leave no key when all are removed', async (t) => {
    const { channel, connect, nothingLeft } = await open(t);
    const backoff = { type: 'fixed', delay: 5 };
    const all = { maxLen: 9, overflow: 'drop', deadLetterMaxLen: 8, deadline: 7000, backoff, concurrency: 6 };
    const others = await Promise.all(Object.keys(all).map(() => connect()));
    const change = (valueOf) =>
      Promise.all(Object.keys(all).map((key, at) => others[at].channel.configure({ [key]: valueOf(key) })));
    for (const _ of range(5)) {
      await change((key) => all[key]);
      assert.deepEqual(await channel.settings(), all);
      await change(() => null);
      assert.deepEqual(await channel.settings(), {});
    }
    await nothingLeft();
  });

  it('are not set back by a change that is sent again', ONE_SERVER, async (t) => {
    const { channel, connect, proxy } = await open(t);
    const link = await proxy();
    const { channel: far } = await connect({ url: link.url });
    const lost = link.loseReply({ reply: /done/, silently: true });
    const first = far.configure({ maxLen: 1 });
    await lost;
    await channel.configure({ maxLen: 2 });
    link.restore();
    await first;
    assert.deepEqual(await channel.settings(), { maxLen: 2 });
  });
});
