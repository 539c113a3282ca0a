// The same tests, through the host's EventQueue class, on its memory adapter and on ours.
import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { messagesOf, record } from '../../support/handlers.mjs';
import { range } from '../../support/lists.mjs';
import { captureLogs } from '../../support/logs.mjs';
import { publishAll } from '../../support/queue.mjs';
import { redisForFile, uniqueChannel } from '../../support/redis.mjs';
import { aborted, gate, until } from '../../support/wait.mjs';
import { npmInstall, PLUGIN, requireFromHost } from './site.mjs';

const redis = await redisForFile();
const dir = mkdtempSync(join(tmpdir(), 'queue-contract-'));
after(() => rmSync(dir, { recursive: true }));
npmInstall(dir);
// The host writes its logs and the memory queue's backlog under the working folder.
process.chdir(dir);
process.env.LOGGER_TRANSPORT = 'console';
const { EventQueue } = requireFromHost('@nocobase/server');
const { RedisQueueAdapter } = createRequire(join(dir, 'index.js'))(PLUGIN);

const idle = () => true;
const countReaches = (attempts, count) => until(() => attempts.length >= count, `${count} attempts`);

for (const kind of ['memory', 'redis']) {
  const isRedis = kind === 'redis';

  async function openQueue(t) {
    const { logger } = captureLogs();
    const queue = new EventQueue(Object.assign(new EventEmitter(), { name: uniqueChannel('app'), logger }));
    if (isRedis) queue.setAdapter(new RedisQueueAdapter({ url: redis.url, logger }));
    t.after(() => queue.close());
    await queue.connect();
    return queue;
  }

  describe(`the ${kind} adapter`, { concurrency: true }, () => {
    test('delivers in publish order, with the context that handlers expect', async (t) => {
      const queue = await openQueue(t);
      const attempts = record(queue, 'jobs', { idle });
      const messages = [...range(20), 'text', null, { nested: ['é', '队列'] }];
      await publishAll(queue, 'jobs', messages, { maxRetries: 4, custom: 'kept' });
      await countReaches(attempts, messages.length);
      assert.deepEqual(messagesOf(attempts), messages);
      const { id, retried, signal, queueOptions } = attempts[0].context;
      const { timestamp, timeout, maxRetries, custom } = queueOptions;
      assert.deepEqual([typeof id, retried, signal instanceof AbortSignal], ['string', 0, true]);
      assert.deepEqual([typeof timestamp, timeout, maxRetries, custom], ['number', 15_000, 4, 'kept']);
    });

    test('keeps channels apart', async (t) => {
      const queue = await openQueue(t);
      const [left, right] = ['left', 'right'].map((channel) => record(queue, channel, { idle }));
      await queue.publish('left', 1);
      await queue.publish('right', 2);
      await Promise.all([countReaches(left, 1), countReaches(right, 1)]);
      assert.deepEqual([messagesOf(left), messagesOf(right)], [[1], [2]]);
    });

    for (const [concurrency, expected] of [
      [undefined, 1],
      [3, 3],
      [0, 10],
    ]) {
      test(`runs ${expected} of ten at once with concurrency ${concurrency}`, async (t) => {
        const queue = await openQueue(t);
        const { opened, open } = gate();
        let running = 0;
        let most = 0;
        async function process() {
          most = Math.max(most, ++running);
          await opened;
          running--;
        }
        const attempts = record(queue, 'jobs', { idle, concurrency, process });
        await publishAll(queue, 'jobs', range(10));
        await countReaches(attempts, expected);
        open();
        await countReaches(attempts, 10);
        assert.equal(most, expected);
      });
    }

    test('starts nothing while idle() is false', async (t) => {
      const queue = await openQueue(t);
      let refusals = 0;
      const attempts = record(queue, 'jobs', {
        interval: 20,
        idle: () => ++refusals > 5,
        process: () => {
          attempts.refusalsAtStart = refusals;
        },
      });
      await queue.publish('jobs', 1);
      await countReaches(attempts, 1);
      assert.ok(attempts.refusalsAtStart > 5);
    });

    test('retries a failure maxRetries times, and by default not at all', async (t) => {
      const queue = await openQueue(t);
      const attempts = record(queue, 'jobs', {
        idle,
        process: () => Promise.reject(new Error('on purpose')),
      });
      await queue.publish('jobs', 'once');
      await queue.publish('jobs', 'thrice', { maxRetries: 2 });
      await countReaches(attempts, 4);
      await queue.publish('jobs', 'last');
      await countReaches(attempts, 5);
      assert.deepEqual(
        attempts.map(({ message, context }) => `${message} ${context.retried}`),
        ['once 0', 'thrice 0', 'thrice 1', 'thrice 2', 'last 0'],
      );
    });

    test('aborts the signal after the timeout, and lets the handler go on', async (t) => {
      const queue = await openQueue(t);
      let reason;
      record(queue, 'jobs', { idle, process: async (_, { signal }) => (reason = await aborted(signal)) });
      await queue.publish('jobs', 1, { timeout: 30 });
      await until(() => reason, 'the abort');
      assert.equal(reason.name, 'TimeoutError');
    });

    test('closes after the running handler, and keeps the rest for the next connect', async (t) => {
      const queue = await openQueue(t);
      const { opened, open } = gate();
      const finished = [];
      const attempts = record(queue, 'jobs', {
        idle,
        process: (job) => opened.then(() => finished.push(job)),
      });
      await publishAll(queue, 'jobs', range(3));
      await countReaches(attempts, 1);
      setTimeout(open, 50);
      await queue.close();
      assert.deepEqual([finished, queue.isConnected()], [[0], false]);
      await assert.rejects(queue.publish('jobs', 3), /not connected/);
      await queue.connect();
      await countReaches(attempts, 3);
      assert.deepEqual(messagesOf(attempts), range(3));
    });

    test('delivers nothing after unsubscribe', async (t) => {
      const queue = await openQueue(t);
      const before = record(queue, 'jobs', { idle });
      queue.unsubscribe('jobs');
      const after = record(queue, 'jobs', { idle });
      await queue.publish('jobs', 1);
      await countReaches(after, 1);
      assert.deepEqual(before, []);
    });

    describe('differs as the docs say', () => {
      test(isRedis ? 'a message goes through JSON' : 'a message is the same object', async (t) => {
        const queue = await openQueue(t);
        const attempts = record(queue, 'jobs', { idle });
        const message = { at: new Date(0), missing: undefined };
        await queue.publish('jobs', message);
        await countReaches(attempts, 1);
        assert.deepEqual(attempts[0].message, isRedis ? { at: '1970-01-01T00:00:00.000Z' } : message);
      });

      test(`a retry ${isRedis ? 'keeps' : 'loses'} unknown options`, async (t) => {
        const queue = await openQueue(t);
        const attempts = record(queue, 'jobs', {
          idle,
          process: () => Promise.reject(new Error('on purpose')),
        });
        await queue.publish('jobs', 1, { maxRetries: 1, custom: 'kept' });
        await countReaches(attempts, 2);
        assert.equal(attempts[1].context.queueOptions.custom, isRedis ? 'kept' : undefined);
      });

      test(`a wrong option is ${isRedis ? 'refused' : 'accepted'}`, async (t) => {
        const queue = await openQueue(t);
        record(queue, 'jobs', { idle });
        const outcome = await queue.publish('jobs', 1, { maxRetries: -1 }).catch((error) => error.message);
        assert.match(String(outcome), isRedis ? /maxRetries/ : /undefined/);
      });
    });
  });
}
