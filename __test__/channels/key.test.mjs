// `context.key` names one publish, whatever becomes of its message.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { channelsForFile } from '../support/channel.mjs';
import { fail, record, recordStarts, recordTyped, untilAttempts } from '../support/handlers.mjs';
import { untilStatus } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { HOUR } from '../support/times.mjs';
import { aborted } from '../support/wait.mjs';

const open = await channelsForFile();
const KINDS = {
  plain: {},
  named: { id: 'job' },
  kept: { keep: HOUR },
  grouped: { group: 'a' },
  prioritised: { priority: 3 },
  delayed: { delay: 1 },
  debounced: { debounce: { key: 'draft', wait: 1 } },
};

const hang = (signal) => aborted(signal).then(fail);
const keysOf = (attempts) => attempts.map(({ context }) => context.key);

async function keyOf(channel, id) {
  const { key } = await channel.status(id);
  assert.equal(typeof key, 'string');
  assert.equal((await channel.message(id)).key, key);
  return key;
}

describe('the key of a message', { concurrency: true }, () => {
  for (const keep of [0, HOUR]) {
    it(`lets an idempotent handler work for each use of an id, with a keep of ${keep}`, async (t) => {
      const { channel } = await open(t, { keep });
      const applied = new Map();
      recordStarts(channel, {
        process: (message, { key }) => void (applied.has(key) || applied.set(key, message)),
      });
      for (const message of range(3)) {
        assert.deepEqual(await channel.publish(message, { id: 'sync' }), { id: 'sync', duplicate: false });
        await channel.settled({ timeout: 20_000 });
      }
      assert.deepEqual([...applied.values()], range(3));
    });
  }

  it('is its own among many that are published together', async (t) => {
    const { channel, connect } = await open(t);
    const publishers = [channel, (await connect()).channel];
    const kinds = [KINDS.plain, KINDS.kept, KINDS.grouped, KINDS.prioritised, KINDS.delayed];
    await Promise.all(range(100).map((at) => publishers[at % 2].publish('same', kinds[at % kinds.length])));
    const attempts = recordTyped(channel, { concurrency: 10 });
    await untilAttempts(attempts, 100);
    assert.equal(new Set(keysOf(attempts)).size, 100);
  });

  for (const [kind, options] of Object.entries(KINDS)) {
    it(`that is ${kind} stays through a retry, a RetryLater, a requeue and a replay`, async (t) => {
      const { channel } = await open(t, { maxRetries: 1, backoff: { type: 'fixed', delay: 1 } });
      const { id } = await channel.publish('payload', options);
      const key = await keyOf(channel, id);
      const acts = [fail, () => Promise.reject(new RetryLater(1)), hang, fail, () => {}];
      const attempts = recordTyped(channel, { process: (_, { signal }) => acts.shift()(signal) });
      await untilAttempts(attempts, 3);
      assert.equal(await keyOf(channel, id), key);
      assert.equal(await channel.requeue([id]), 1);
      await untilStatus(channel, id, { state: 'dead' });
      assert.equal(await keyOf(channel, id), key);
      await channel.replay([id]);
      await untilAttempts(attempts, 5);
      assert.deepEqual(keysOf(attempts), Array(5).fill(key));
    });
  }

  for (const kind of ['plain', 'grouped']) {
    it(`that is ${kind} stays through the recovery from a crash`, async (t) => {
      const { channel, worker } = await open(t, {}, { lease: 1000 });
      const { id } = await channel.publish({ name: 'job' }, KINDS[kind]);
      const key = await keyOf(channel, id);
      const doomed = await worker({ act: 'hold', lease: 1000 });
      await doomed.started(1);
      await doomed.kill();
      const attempts = recordTyped(channel);
      await untilAttempts(attempts, 1);
      assert.deepEqual(keysOf(attempts), [key]);
    });
  }

  it("is the same through the host's interface, and is not among the options", async (t) => {
    const { queue, channel } = await open(t);
    const { id } = await queue.enqueue(channel.name, 'payload', { maxRetries: 1 });
    const key = await keyOf(channel, id);
    const attempts = record(queue, channel.name, { process: () => attempts.length <= 2 && fail() });
    await untilStatus(channel, id, { state: 'dead' });
    await channel.replay([id]);
    await untilAttempts(attempts, 3);
    assert.deepEqual(keysOf(attempts), [key, key, key]);
    const copy = { ...attempts[2].context };
    assert.deepEqual([copy.key, 'key' in copy.queueOptions], [key, false]);
  });

  it('stays for a duplicate and in its outcome, and is new when its id is used again', async (t) => {
    const { channel } = await open(t, { keep: HOUR });
    await channel.publish('first', { id: 'job' });
    const key = await keyOf(channel, 'job');
    assert.equal((await channel.publish('duplicate', { id: 'job' })).duplicate, true);
    await channel.cancel('job');
    assert.equal(await keyOf(channel, 'job'), key);
    await channel.publish('second', { id: 'job' });
    assert.notEqual(await keyOf(channel, 'job'), key);
  });
});
