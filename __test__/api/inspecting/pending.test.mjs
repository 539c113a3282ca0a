import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { messagesOf, record } from '../../support/handlers.mjs';
import { countsOf, untilStats } from '../../support/inspect.mjs';
import { idsOf } from '../../support/lists.mjs';
import { connectQueue, queueError } from '../../support/queue.mjs';
import { GROUP, heldEntries, redisForFile, streamEntries, uniqueChannel } from '../../support/redis.mjs';
import { addAsOriginal, holdAsOriginal, holdMessages } from '../../support/states.mjs';
import { aborted, until } from '../../support/wait.mjs';

const { url, client } = await redisForFile();

describe('pending', { concurrency: true }, () => {
  test('says who holds what, and renewals do not reset for how long', async (t) => {
    const channel = uniqueChannel();
    const worker = await connectQueue(t, { url, instanceId: 0, lease: 1000 });
    const [{ context }] = await holdMessages(worker, channel, 1);
    const operator = await connectQueue(t, { url });

    const heldLong = async () => (await operator.pending(channel)).find(({ heldMs }) => heldMs > 1500);
    const { ageMs, heldMs, idleMs, stage, ...held } = await until(heldLong, 'heldMs to outgrow the lease');
    assert.deepEqual(held, { id: context.id, messageId: context.messageId, consumer: '0', deliveries: 1 });
    assert.equal(stage, 'running');
    assert.ok(idleMs < heldMs && heldMs <= ageMs, JSON.stringify({ idleMs, heldMs, ageMs }));
  });

  test("pages through the original's entries, each once and oldest first", async (t) => {
    const channel = uniqueChannel();
    const ids = await addAsOriginal(client, channel, 1300);
    await holdAsOriginal(client, channel, 'a', 700);
    await holdAsOriginal(client, channel, 'b', 550);
    const queue = await connectQueue(t, { url });

    assert.deepEqual(idsOf(await queue.pending(channel)), ids.slice(0, 100));
    const first = await queue.pending(channel, { limit: 1000 });
    const second = await queue.pending(channel, { limit: 1000, after: first.at(-1).id });
    assert.deepEqual(idsOf([...first, ...second]), ids.slice(0, 1250));
    assert.deepEqual([first[699].consumer, first[700].consumer], ['a', 'b']);
    assert.deepEqual(await queue.pending(channel, { after: second.at(-1).id }), []);
  });

  test('shows later deliveries and trimmed entries, and changes nothing by looking', async (t) => {
    const channel = uniqueChannel();
    const ids = await addAsOriginal(client, channel, 2);
    await holdAsOriginal(client, channel, 'first', 2);
    await client.sendCommand(['XCLAIM', channel, GROUP, 'second', '0', ids[1]]);
    await client.sendCommand(['XDEL', channel, ids[0]]);
    const queue = await connectQueue(t, { url });

    const expected = [
      [ids[0], 'first', 1],
      [ids[1], 'second', 2],
    ];
    const summary = ({ id, consumer, deliveries }) => [id, consumer, deliveries];
    assert.deepEqual((await queue.pending(channel)).map(summary), expected);
    assert.deepEqual((await heldEntries(client, channel)).map(summary), expected);
  });

  test('is empty without a stream or a group', async (t) => {
    const channel = uniqueChannel();
    const queue = await connectQueue(t, { url });
    assert.deepEqual(await queue.pending(channel), []);
    await queue.publish(channel, 1);
    assert.deepEqual(await queue.pending(channel), []);
  });

  test('refuses a wrong page by name', async (t) => {
    const queue = await connectQueue(t, { url });
    for (const page of [{ limit: 0 }, { limit: 1001 }, { limit: 1.5 }, { after: 'yesterday' }, { size: 5 }]) {
      await assert.rejects(queue.pending('mail', page), queueError('INVALID_ARGUMENT', Object.keys(page)[0]));
    }
  });
});

describe('requeue', { concurrency: true }, () => {
  test('takes a message from a hung handler, and spends no attempt', async (t) => {
    const channel = uniqueChannel();
    const hung = await connectQueue(t, { url, lease: 1000 });
    const [{ context }] = await holdMessages(hung, channel, 1);
    hung.unsubscribe(channel);
    const other = await connectQueue(t, { url });
    const attempts = record(other, channel);

    assert.equal(await other.requeue(channel, [context.id]), 1);
    assert.equal((await aborted(context.signal)).code, 'LEASE_LOST');
    await untilStats(other, channel, { waiting: 0, active: 0, dead: 0 });
    assert.deepEqual(messagesOf(attempts), [0]);
    const { messageId, retried, deliveries } = attempts[0].context;
    assert.deepEqual([messageId, retried, deliveries], [context.messageId, 0, 1]);
  });

  test("moves the original's held entries to the tail, and only those", async (t) => {
    const channel = uniqueChannel();
    const ids = await addAsOriginal(client, channel, 4);
    await holdAsOriginal(client, channel, 'original', 2);
    const queue = await connectQueue(t, { url });

    assert.equal(await queue.requeue(channel, [ids[0], ids[0], ids[3], '1-1']), 1);
    assert.equal(await queue.requeue(channel, []), 0);
    const contents = (await streamEntries(client, channel)).map(({ fields }) => fields.content);
    assert.deepEqual(contents, ['1', '2', '3', '0']);
    assert.deepEqual(idsOf(await queue.pending(channel)), [ids[1]]);
  });

  test('clears a held entry that was trimmed away, without inventing a message', async (t) => {
    const channel = uniqueChannel();
    const ids = await addAsOriginal(client, channel, 1);
    await holdAsOriginal(client, channel, 'original', 1);
    await client.sendCommand(['XTRIM', channel, 'MAXLEN', '0']);
    const queue = await connectQueue(t, { url });

    assert.equal(await queue.requeue(channel, ids), 0);
    assert.deepEqual(countsOf(await queue.stats(channel)), { waiting: 0, active: 0, delayed: 0, dead: 0 });
  });

  test('two operators who requeue the same entries move each once', async (t) => {
    const channel = uniqueChannel();
    const ids = await addAsOriginal(client, channel, 1100);
    await holdAsOriginal(client, channel, 'original', 1100);
    const queues = [await connectQueue(t, { url }), await connectQueue(t, { url })];

    const [one, other] = await Promise.all(queues.map((queue) => queue.requeue(channel, ids)));
    assert.equal(one + other, 1100);
    await untilStats(queues[0], channel, { waiting: 1100, active: 0 });
  });

  test('refuses what is no list of texts before it moves any, and passes over unknown names', async (t) => {
    const channel = uniqueChannel();
    const [id] = await addAsOriginal(client, channel, 1);
    await holdAsOriginal(client, channel, 'original', 1);
    const queue = await connectQueue(t, { url });

    for (const ids of [undefined, id, [id, 5]]) {
      await assert.rejects(queue.requeue(channel, ids), queueError('INVALID_ARGUMENT', /id/));
    }
    // To Redis, these two are the ends of a range.
    assert.equal(await queue.requeue(channel, ['-', '+']), 0);
    assert.deepEqual(idsOf(await queue.pending(channel)), [id]);
    assert.equal(await queue.requeue(channel, ['oops', id]), 1);
  });
});
