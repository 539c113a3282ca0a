import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { fail, messagesOf, record } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { contentsOf, range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { connectQueue, openChannel, publishAll, queueError } from '../support/queue.mjs';
import {
  addEntry,
  keyOf,
  redisForFile,
  redisNow,
  storedMessages,
  streamEntries,
  untilEmpty,
} from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;

/** A channel whose messages have all failed, and which nobody reads any more. */
async function withDeadLetters(t, messages, options) {
  const { queue, channel } = await openChannel(t, redis, options);
  await publishAll(queue, channel, messages);
  // With one slot, a busy machine would make a round trip for each.
  record(queue, channel, { concurrency: 100, process: fail });
  await untilEmpty(client, channel);
  await queue.drain();
  queue.unsubscribe(channel);
  await queue.connect();
  return { queue, channel };
}

describe('a dead letter', { concurrency: true }, () => {
  it('tells which message failed, how and when', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const before = await redisNow(client);
    const { id: messageId } = await queue.enqueue(channel, { to: 'a' }, { maxRetries: 2 });
    record(queue, channel, {
      process: function sendMail(_, { retried }) {
        throw new RangeError(`attempt ${retried} failed`);
      },
    });
    const [{ error, deadAt, ...letter }] = await untilDead(queue, channel, 1);
    const [entry] = await streamEntries(client, keyOf(channel, 'deadletter'));
    // Raised, so that it can not be another message's messageId.
    const id = entry.id.replace(/\d+$/, (sequence) => Number(sequence) + 1e9);
    assert.deepEqual(letter, { id, messageId, content: { to: 'a' }, reason: 'failed', retried: 2 });
    assert.match(error, /^.*attempt 2 failed\n[^]*sendMail/);
    assert.ok(deadAt >= before && deadAt <= (await redisNow(client)));
    await untilEmpty(client, channel);
  });

  it('keeps a thrown value that is no Error, and bounds a huge one', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const reasons = ['plain text', { status: 503 }, new Error('€'.repeat(200_000))];
    await publishAll(queue, channel, range(3));
    record(queue, channel, { process: (index) => Promise.reject(reasons[index]) });
    const [text, object, huge] = (await untilDead(queue, channel, 3)).map(({ error }) => error);
    assert.match(text, /plain text/);
    assert.match(object, /503/);
    assert.ok(huge.includes('€€€') && huge.length < 100_000, `${huge.length} characters`);
  });

  it('names the cause of an error that has no message of its own', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    // This is how Node reports a refused connection to a host that has several addresses.
    const refused = new AggregateError([new Error('connect ECONNREFUSED 127.0.0.1:25')]);
    const reasons = [refused, new TypeError('fetch failed', { cause: refused })];
    await publishAll(queue, channel, range(2));
    record(queue, channel, { process: (index) => Promise.reject(reasons[index]) });
    for (const { error } of await untilDead(queue, channel, 2)) assert.match(error, /ECONNREFUSED/);
  });

  it('is what a broken entry becomes, while the rest flows', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await addEntry(client, channel, { content: '{"cut', options: '{}' });
    await addEntry(client, channel, { unrelated: 'field' });
    await addEntry(client, channel, { content: '3', options: 'no JSON' });
    await queue.publish(channel, 'sound');
    const attempts = record(queue, channel);
    await untilEmpty(client, channel);
    const letters = await queue.deadLetters(channel);
    assert.deepEqual(new Set(contentsOf(letters)), new Set(['{"cut', null, 3]));
    assert.ok(letters.every(({ reason, error }) => reason === 'malformed' && error !== ''));
    assert.deepEqual(messagesOf(attempts), ['sound']);
  });

  it('evicts the oldest when the dead letters are full, with a warning and a count', async (t) => {
    const { queue, channel } = await withDeadLetters(t, range(25), { deadLetterMaxLen: 10 });
    assert.deepEqual(contentsOf(await queue.deadLetters(channel)), range(25).slice(15));
    await until(() => logged(queue.logs, 'warn', /evict/).length > 0, 'the warning');
    assert.match(await queue.metrics(), new RegExp(`dead_letters_evicted_total{channel="${channel}"} 15\n`));
  });
});

describe('deadLetters', { concurrency: true }, () => {
  it('pages oldest first, 100 at a time by default', async (t) => {
    const { queue, channel } = await withDeadLetters(t, range(250));
    assert.deepEqual(contentsOf(await queue.deadLetters(channel)), range(100));
    const pages = [await queue.deadLetters(channel, { limit: 120 })];
    while (pages.at(-1).length > 0) {
      pages.push(await queue.deadLetters(channel, { limit: 120, after: pages.at(-1).at(-1).id }));
    }
    assert.deepEqual(
      pages.map(({ length }) => length),
      [120, 120, 10, 0],
    );
    assert.deepEqual(contentsOf(pages.flat()), range(250));
  });

  it('goes on after an id that was purged meanwhile', async (t) => {
    const { queue, channel } = await withDeadLetters(t, range(4));
    const [, { id }] = await queue.deadLetters(channel);
    await queue.purge(channel, [id]);
    assert.deepEqual(contentsOf(await queue.deadLetters(channel, { after: id })), [2, 3]);
  });

  it('cuts long content at maxContentBytes, between characters', async (t) => {
    const { queue, channel } = await withDeadLetters(t, ['€'.repeat(100), [1]]);
    const [long, short] = await queue.deadLetters(channel, { maxContentBytes: 9 });
    assert.deepEqual([long.content, long.truncated], ['"€€', true]);
    assert.deepEqual([short.content, short.truncated], [[1], undefined]);
  });

  it('refuses to start after what is no id', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await assert.rejects(
      queue.deadLetters(channel, { after: 'last' }),
      queueError('INVALID_ARGUMENT', 'last'),
    );
  });

  const pages = [{ limit: 0 }, { limit: 1001 }, { limit: NaN }, { after: 5 }, { limt: 5 }];
  for (const page of pages) {
    it(`refuses the page ${inspect(page)} by name`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      await assert.rejects(
        queue.deadLetters(channel, page),
        queueError('INVALID_ARGUMENT', ...Object.keys(page)),
      );
    });
  }
});

describe('replay and purge', { concurrency: true }, () => {
  it('replay gives a message its retries anew, under the same messageId', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { id } = await queue.enqueue(channel, 1, { maxRetries: 1 });
    const attempts = record(queue, channel, { process: fail });
    await untilDead(queue, channel, 1);
    assert.deepEqual(await queue.replay(channel, { all: true }), { replayed: 1, remaining: 0 });
    await untilDead(queue, channel, 1);
    assert.deepEqual(
      attempts.map(({ context }) => [context.messageId, context.retried]),
      [0, 1, 0, 1].map((retried) => [id, retried]),
    );
  });

  it('replay moves them all in order, and each once when two instances do it', async (t) => {
    const { queue, channel } = await withDeadLetters(t, range(600));
    const other = await connectQueue(t, { url: redis.url });
    const [first, second] = await Promise.all([
      queue.replay(channel, { all: true }),
      other.replay(channel, { all: true }),
    ]);
    assert.equal(first.replayed + second.replayed, 600);
    assert.deepEqual(await storedMessages(client, channel), range(600));
    assert.deepEqual(await queue.deadLetters(channel), []);
  });

  it('replay ends though the messages fail again at once', async (t) => {
    const { queue, channel } = await withDeadLetters(t, range(600));
    record(queue, channel, { concurrency: 0, process: fail });
    assert.deepEqual(await queue.replay(channel, { all: true }), { replayed: 600, remaining: 0 });
  });

  it('replay is not refused for room, and later publishes are', async (t) => {
    const { channel } = await withDeadLetters(t, range(30));
    const bounded = await connectQueue(t, { url: redis.url, maxLen: 1 });
    await bounded.publish(channel, 'waiting');
    const ids = (await bounded.deadLetters(channel, { limit: 3 })).map(({ id }) => id);
    assert.deepEqual(await bounded.replay(channel, ids), { replayed: 3, remaining: 0 });
    assert.deepEqual(await bounded.replay(channel, { all: true }), { replayed: 27, remaining: 0 });
    await assert.rejects(bounded.publish(channel, 'more'), queueError('QUEUE_FULL'));
    assert.deepEqual(await storedMessages(client, channel), ['waiting', ...range(30)]);
  });

  it('take only the given ids: none for an empty list, and each once', async (t) => {
    const { queue, channel } = await withDeadLetters(t, range(5));
    const ids = (await queue.deadLetters(channel)).map(({ id }) => id);
    assert.deepEqual(await queue.replay(channel, []), { replayed: 0, remaining: 0 });
    assert.equal(await queue.purge(channel, []), 0);
    assert.deepEqual(await queue.replay(channel, [ids[1], ids[1], '1-1']), { replayed: 1, remaining: 0 });
    assert.equal(await queue.purge(channel, [ids[1], ids[3], ids[3]]), 1);
    assert.deepEqual(await storedMessages(client, channel), [1]);
    assert.deepEqual(contentsOf(await queue.deadLetters(channel)), [0, 2, 4]);
  });

  it('purge removes them all, and leaves the stream alone', async (t) => {
    const { queue, channel } = await withDeadLetters(t, range(1100));
    await queue.publish(channel, 'waiting');
    assert.deepEqual(
      [await queue.purge(channel, { all: true }), await queue.purge(channel, { all: true })],
      [1100, 0],
    );
    assert.deepEqual(await storedMessages(client, channel), ['waiting']);
  });

  it('take more ids than one command can', async (t) => {
    const { queue, channel } = await withDeadLetters(t, range(2));
    const [first, second] = await queue.deadLetters(channel);
    const unknown = range(10_000).map((number) => `1-${number}`);
    assert.equal((await queue.replay(channel, [...unknown, first.id])).replayed, 1);
    assert.equal(await queue.purge(channel, [...unknown, second.id]), 1);
  });

  it('refuse wrong ids, and never take them for "all"', async (t) => {
    const { queue, channel } = await withDeadLetters(t, range(2));
    const [{ id }] = await queue.deadLetters(channel);
    for (const ids of [
      undefined,
      id,
      null,
      {},
      [id, 5],
      [undefined],
      () => id,
      5n,
      '\ud83d',
      { all: true, serach: undefined },
    ]) {
      await assert.rejects(queue.replay(channel, ids), queueError('INVALID_ARGUMENT', /id/), inspect(ids));
      await assert.rejects(queue.purge(channel, ids), queueError('INVALID_ARGUMENT', /id/), inspect(ids));
    }
    // To Redis these would be ranges. Here they are names that no message has.
    const ranges = ['-', '+', '', '*', id.split('-')[0]];
    assert.deepEqual(await queue.replay(channel, ranges), { replayed: 0, remaining: 0 });
    assert.equal(await queue.purge(channel, ranges), 0);
    assert.equal(await queue.purge(channel, { search: 'in no message', all: undefined }), 0);
    assert.equal((await queue.deadLetters(channel)).length, 2);
  });
});
