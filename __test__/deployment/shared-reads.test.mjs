// `readConnections: 'shared'`. QUEUE_READ_CONNECTIONS=shared runs any other suite that way.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ONE_SERVER, serverForFile } from '../support/channel.mjs';
import { messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { monitorCommands } from '../support/monitor.mjs';
import { connectQueue, createQueue, publishAll, queueError } from '../support/queue.mjs';
import { addEntry, hasAcl, redisForTest, serverConnections, uniqueChannel } from '../support/redis.mjs';
import { gate, until } from '../support/wait.mjs';

const SHARED = { readConnections: 'shared' };
const { url, nodeOf } = await serverForFile();

const untilSubscribed = (queue, count) =>
  until(() => logged(queue.logs, 'info', /client connected/).length >= count, 'the subscriptions');

test('many channels fit in 20 connections, and each gets its messages', ONE_SERVER, async (t) => {
  const { url: own, client } = await redisForTest(t);
  const queue = await connectQueue(t, { url: own, ...SHARED });
  const names = range(60).map((index) => `many-${index}`);
  const attempts = names.map((name) => record(queue, name));
  for (const round of range(2)) {
    await Promise.all(names.map((name) => addEntry(client, name, { content: JSON.stringify(name) })));
    await until(() => attempts.every(({ length }) => length > round), 'a message on every channel');
    const { length } = await serverConnections(client);
    assert.ok(length - 1 <= 20, `${length - 1} connections`);
  }
  assert.deepEqual(
    attempts.map(messagesOf),
    names.map((name) => [name, name]),
  );
});

describe('shared read connections', { concurrency: true }, () => {
  test('keep the order of each channel, whoever publishes', async (t) => {
    const [queue, other] = [await connectQueue(t, { url, ...SHARED }), await connectQueue(t, { url })];
    const names = range(10).map(() => uniqueChannel());
    const attempts = names.map((name) => record(queue, name));
    for (const burst of range(3)) {
      await Promise.all(
        names.map((name) =>
          publishAll(
            other,
            name,
            range(10).map((at) => burst * 10 + at),
          ),
        ),
      );
      await Promise.all(attempts.map((each) => untilAttempts(each, burst * 10 + 10)));
    }
    for (const each of attempts) assert.deepEqual(messagesOf(each), range(30));
  });

  test('do not poll quiet channels, one that was subscribed later included', ONE_SERVER, async (t) => {
    const { url: own, client } = await redisForTest(t);
    const monitor = await monitorCommands(t, own);
    const queue = await connectQueue(t, { url: own, lease: 1500, ...SHARED });
    const [early, late] = ['{same}:early', '{same}:late'];
    record(queue, early);
    await monitor.untilLooks(early);
    const attempts = record(queue, late);
    await monitor.untilLooks(late, 2);
    const reads = () => monitor.of('{same}').filter(({ name }) => name === 'XREADGROUP').length;
    const before = reads();
    await monitor.untilLooks(late);
    assert.equal(reads(), before);
    await addEntry(client, late, { content: '1' });
    await untilAttempts(attempts, 1);
  });

  test('go on for the others when one channel is unsubscribed or broken', async (t) => {
    const queue = await connectQueue(t, { url, ...SHARED });
    const tag = uniqueChannel();
    const [leaving, broken, staying] = ['leaving', 'broken', 'staying'].map((name) => `{${tag}}:${name}`);
    const [left, , attempts] = [leaving, broken, staying].map((name) => record(queue, name));
    await untilSubscribed(queue, 3);
    await queue.channel(leaving).unsubscribe();
    await (await nodeOf(broken)).call('SET', broken, 'no stream');
    await queue.publish(leaving, 'waits');
    for (const count of [1, 2, 3]) {
      await queue.publish(staying, count);
      await untilAttempts(attempts, count);
    }
    assert.equal((await queue.stats(leaving)).waiting, 1);
    assert.deepEqual(left, []);
  });

  test('get what another consumer puts back', async (t) => {
    const [queue, other] = [await connectQueue(t, { url, ...SHARED }), await connectQueue(t, { url })];
    const [name, { opened, open }] = [uniqueChannel(), gate()];
    t.after(open);
    await publishAll(other, name, range(200));
    const first = record(other, name, { process: (at) => (at === 190 ? opened : undefined) });
    await untilAttempts(first, 191);
    const attempts = record(queue, name);
    await untilAttempts(attempts, 9);
    open();
    assert.deepEqual(messagesOf(attempts).sort(), range(200).slice(191));
  });

  test('come back after every connection was closed', ONE_SERVER, async (t) => {
    const { url: own, client } = await redisForTest(t);
    const queue = await connectQueue(t, { url: own, ...SHARED });
    const attempts = record(queue, 'jobs');
    await untilSubscribed(queue, 1);
    for (const count of [1, 2]) {
      await client.sendCommand(['CLIENT', 'KILL', 'TYPE', 'normal']);
      await addEntry(client, 'jobs', { content: String(count) });
      await untilAttempts(attempts, count);
    }
  });

  test('poll, and say so, when the user may not run XREAD', ONE_SERVER, async (t) => {
    const { url: own, client } = await redisForTest(t);
    if (!(await hasAcl(client))) return t.skip('it needs ACLs');
    await client.sendCommand(['ACL', 'SETUSER', 'default', '-xread']);
    const queue = await connectQueue(t, { url: own, ...SHARED });
    const attempts = record(queue, 'jobs');
    await until(() => logged(queue.logs, 'warn', /XREAD is refused/).length === 1, 'the warning');
    await addEntry(client, 'jobs', { content: '1' });
    await untilAttempts(attempts, 1);
  });

  test('are asked for by a word that is checked', (t) => {
    assert.throws(
      () => createQueue(t, { url, readConnections: 20 }),
      queueError('INVALID_OPTION', /readConnections must be one of own, shared/),
    );
  });
});
