import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { freePort } from '../../scripts/redis.mjs';
import { messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { logged } from '../support/logs.mjs';
import { connectQueue, createQueue, queueError, withVariables } from '../support/queue.mjs';
import {
  blockedReaders,
  connectClient,
  redisForFile,
  redisForTest,
  serverConnections,
  storedMessages,
  uniqueChannel,
} from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const PASSWORD = 'hunter2 p@ss:/#?%';
const redis = await redisForFile();
const guarded = await redisForFile({ password: PASSWORD });
const guardedUrl = (password) => `redis://:${encodeURIComponent(password)}@127.0.0.1:${guarded.port}`;

/** A server that hangs up on everyone, and notes when each one called. */
async function rudeServer(t) {
  const calls = [];
  const server = createServer((socket) => {
    calls.push(performance.now());
    socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return { url: `redis://127.0.0.1:${server.address().port}`, calls };
}

describe('connect', { concurrency: true }, () => {
  it('is connected from connect until close, and again after a second connect', async (t) => {
    const queue = createQueue(t, { url: redis.url });
    const states = [queue.isConnected()];
    for (const step of ['connect', 'connect', 'close', 'close', 'connect']) {
      await queue[step]();
      states.push(queue.isConnected());
    }
    assert.deepEqual(states, [false, true, true, false, false, true]);
  });

  it('opens one reading connection for each subscription, however often it is called', async (t) => {
    const { url, client } = await redisForTest(t);
    const queue = createQueue(t, { url });
    for (const channel of ['a', 'b', 'c']) record(queue, channel);
    await Promise.all([queue.connect(), queue.connect()]);
    await queue.connect();
    await until(async () => (await blockedReaders(client)) === 3, 'three readers');
    assert.equal(logged(queue.logs, 'info', /client connected/).length, 3);

    queue.unsubscribe('b');
    await until(async () => (await blockedReaders(client)) === 2, 'two readers');
    await queue.close();
    await until(async () => (await serverConnections(client)).length === 1, 'only the test’s connection');
  });

  it('keeps subscriptions made before connect, and through close', async (t) => {
    const channel = uniqueChannel();
    const queue = createQueue(t, { url: redis.url });
    const attempts = record(queue, channel);
    for (const round of [1, 2, 3]) {
      await queue.connect();
      await queue.publish(channel, round);
      await untilAttempts(attempts, round);
      await queue.close();
    }
    assert.deepEqual(messagesOf(attempts), [1, 2, 3]);
  });

  it('ends up in the state of the last call when connect and close overlap', async (t) => {
    const channel = uniqueChannel();
    const queue = await connectQueue(t, { url: redis.url });
    const attempts = record(queue, channel);
    await Promise.all([queue.close(), queue.connect()]);
    await queue.publish(channel, 'after');
    await untilAttempts(attempts, 1);

    await Promise.allSettled([queue.close(), queue.connect(), queue.close()]);
    assert.equal(queue.isConnected(), false);
  });

  it('uses the database that the URL names', async (t) => {
    const channel = uniqueChannel();
    const queue = await connectQueue(t, { url: `${redis.url}/3` });
    await queue.publish(channel, 'third');
    assert.deepEqual(await storedMessages(await connectClient(t, `${redis.url}/3`), channel), ['third']);
    assert.equal(await redis.client.exists(channel), 0);
    await untilAttempts(record(queue, channel), 1);
  });

  it('refuses a database that the server lacks, without retries', async (t) => {
    const queue = createQueue(t, { url: `${redis.url}/99`, connectionRetryDelay: 60_000 });
    await assert.rejects(queue.connect(), { name: 'QueueError', message: /DB index|database/i });
  });
});

describe('connection retries', { concurrency: true }, () => {
  it('retries 20 times by default, then rejects with the line that it logs', async (t) => {
    const { url, calls } = await rudeServer(t);
    const queue = createQueue(t, { url, connectionRetryDelay: 1 });
    const line = `can not connect redis at url: ${url}`;
    await assert.rejects(queue.connect(), { code: 'CONNECTION_FAILED', message: line });
    assert.equal(calls.length, 21);
    assert.deepEqual(logged(queue.logs, 'error'), [line]);
    assert.equal(queue.isConnected(), false);
  });

  const pauses = [
    ['200 ms by default', {}, 200],
    ['QUEUE_CONNECTION_RETRY_DELAY', { QUEUE_CONNECTION_RETRY_DELAY: ' 400 ' }, 400],
  ];
  for (const [name, variables, delay] of pauses) {
    it(`waits ${name} between QUEUE_CONNECTION_RETRY_MAX_ATTEMPTS retries`, async (t) => {
      const { url, calls } = await rudeServer(t);
      const queue = withVariables({ QUEUE_CONNECTION_RETRY_MAX_ATTEMPTS: '2', ...variables }, () =>
        createQueue(t, { url }),
      );
      const start = performance.now();
      await assert.rejects(queue.connect(), queueError('CONNECTION_FAILED'));
      assert.equal(calls.length, 3);
      assert.ok(calls[2] - start >= 2 * delay, `the last try came after ${calls[2] - start} ms`);
    });
  }

  it('connects to a server that starts during the retries', async (t) => {
    const server = await redisForTest(t);
    await server.stop();
    const queue = createQueue(t, {
      url: server.url,
      connectionRetryMaxAttempts: 1000,
      connectionRetryDelay: 20,
    });
    await Promise.all([queue.connect(), server.start()]);
    assert.equal(queue.isConnected(), true);
  });

  it('can connect after a connect that failed', async (t) => {
    const server = await redisForTest(t);
    await server.stop();
    const queue = createQueue(t, { url: server.url, connectionRetryMaxAttempts: 0 });
    const attempts = record(queue, 'late');
    await assert.rejects(queue.connect(), queueError('CONNECTION_FAILED'));
    await server.start();
    await queue.connect();
    await queue.publish('late', 1);
    await untilAttempts(attempts, 1);
  });

  it('stops retrying when it is closed', async (t) => {
    const { url, calls } = await rudeServer(t);
    const queue = createQueue(t, { url, connectionRetryDelay: 60_000 });
    const refused = assert.rejects(queue.connect(), queueError('CLOSED'));
    await until(() => calls.length > 0, 'the first try');
    await Promise.all([queue.close(), refused]);
    assert.equal(queue.isConnected(), false);
  });
});

describe('credentials', { concurrency: true }, () => {
  const assertNoPassword = (...outputs) =>
    assert.doesNotMatch(inspect(outputs, { depth: null, showHidden: true }), /hunter2/);

  it('accepts a percent-encoded password, and shows it nowhere', async (t) => {
    const queue = await connectQueue(t, { url: guardedUrl(PASSWORD) });
    const attempts = record(queue, 'guarded');
    await queue.publish('guarded', 1);
    await untilAttempts(attempts, 1);
    assertNoPassword(queue, await queue.health(), await queue.metrics());
  });

  const wrong = [
    ['a wrong password', guardedUrl('hunter2-wrong')],
    ['a missing password', guarded.url],
    ['an unknown user', `redis://nobody:hunter2@127.0.0.1:${guarded.port}`],
  ];
  for (const [name, url] of wrong) {
    it(`refuses ${name} without retries`, async (t) => {
      const queue = createQueue(t, { url, connectionRetryDelay: 60_000 });
      const error = await queue.connect().catch((reason) => reason);
      queueError('AUTH_FAILED')(error);
      assertNoPassword(error, queue.logs);
      assert.equal(queue.isConnected(), false);
    });
  }

  it('masks the password when it cannot connect', async (t) => {
    const address = `127.0.0.1:${await freePort()}`;
    const queue = createQueue(t, { url: `redis://app:hunter2@${address}/2`, connectionRetryMaxAttempts: 0 });
    const error = await queue.connect().catch((reason) => reason);
    assert.match(error.message, new RegExp(`^can not connect redis at url: redis://app:\\*+@${address}/2$`));
    assertNoPassword(error, queue.logs);
  });
});
