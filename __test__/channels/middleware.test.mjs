import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, it } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { PermanentError } from 'digiforce-plugin-queue-adapter-redis';
import { fail, record, recordTyped, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { openTyped, queueError } from '../support/queue.mjs';
import { redisForFile, uniqueChannel } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const open = (t, options, adapterOptions) => openTyped(t, redis, { keep: HOUR, ...options }, adapterOptions);
const run = async (channel, message, options) => channel.result((await channel.publish(message, options)).id);

describe('use', { concurrency: true }, () => {
  it('wraps every attempt of both interfaces, the first outermost', async (t) => {
    const { queue, channel } = await open(t);
    const steps = [];
    const step = (name) => async (context, next) => {
      steps.push(`${name} ${context.channel}`);
      steps.push(`${name} got ${await next()}`);
    };
    const plain = uniqueChannel();
    channel.subscribe({ process: () => 'typed' });
    record(queue, plain, { process: () => 'host' });
    queue.use(step('outer')).use(step('inner'));

    assert.equal(await run(channel, 1), 'typed');
    await queue.publish(plain, 1);
    await queue.channel(plain).settled();
    const around = (name, result) => [
      `outer ${name}`,
      `inner ${name}`,
      `inner got ${result}`,
      `outer got ${result}`,
    ];
    assert.deepEqual(steps, [...around(channel.name, 'typed'), ...around(plain, 'host')]);
    assert.throws(() => queue.use({}), queueError('INVALID_ARGUMENT', 'function'));
  });

  it('gives each handler the AsyncLocalStorage store of its own attempt', async (t) => {
    const { queue, channel } = await open(t);
    const storage = new AsyncLocalStorage();
    const before = [];
    queue.use(({ queueOptions }, next) => {
      before.push(storage.getStore());
      return storage.run(queueOptions.tenant, next);
    });
    channel.subscribe({ concurrency: 5, process: () => nextTurn().then(() => storage.getStore()) });
    const runAs = (tenant) => storage.run('publisher', run, channel, 1, { data: { tenant } });
    assert.deepEqual(await Promise.all(range(20).map(runAs)), range(20));
    assert.deepEqual(new Set(before), new Set([undefined]));
  });

  const CARELESS = {
    'does not await next': (_, next) => void next(),
    'does not await next, and outlasts the handler': (_, next) => (void next(), nextTurn()),
    'swallows the error': (_, next) => next().catch(() => 'handled'),
  };
  for (const [what, middleware] of Object.entries(CARELESS)) {
    it(`ends an attempt as its handler does, when a middleware ${what}`, async (t) => {
      const { queue, channel } = await open(t);
      queue.use(middleware);
      const finish = gate();
      const attempts = recordTyped(channel, {
        process: (works) => (works ? finish.opened.then(() => 7) : fail()),
      });
      await assert.rejects(run(channel, false), queueError('MESSAGE_FAILED', 'the handler failed'));

      const { id } = await channel.publish(true);
      await untilAttempts(attempts, 2);
      await assert.rejects(channel.result(id, { timeout: 100 }), queueError('TIMEOUT'));
      finish.open();
      assert.equal(await channel.result(id), 7);
    });
  }

  it("fails the attempt with a middleware's own error", async (t) => {
    const { queue, channel } = await open(t, { maxRetries: 5 });
    queue.use((_, next) => next().catch(() => Promise.reject(new PermanentError('hopeless'))));
    const attempts = recordTyped(channel, { process: fail });
    await assert.rejects(run(channel, 1), queueError('MESSAGE_FAILED', 'hopeless'));
    assert.equal(attempts.length, 1);
  });

  it('skips the handler when a middleware does not call next', async (t) => {
    const { queue, channel } = await open(t);
    queue.use(() => 'cached');
    const attempts = recordTyped(channel);
    assert.deepEqual([await run(channel, 1), attempts], ['cached', []]);
  });
});

describe("on('failed')", { concurrency: true }, () => {
  function listen(queue) {
    const failures = [];
    queue.on('failed', (failure) => failures.push(failure));
    return failures;
  }

  it('hears what was thrown, and whether a retry follows', async (t) => {
    const { queue, channel } = await open(t, { maxRetries: 5 });
    const failures = listen(queue);
    const errors = ['a text', new PermanentError('hopeless')];
    record(queue, channel.name, { process: (_, { retried }) => Promise.reject(errors[retried]) });
    const { id } = await channel.publish(1);
    await channel.settled();
    const common = { channel: channel.name, messageId: id };
    assert.deepEqual(failures, [
      { ...common, error: errors[0], retried: 0, willRetry: true },
      { ...common, error: errors[1], retried: 1, willRetry: false },
    ]);
    assert.equal(failures[1].error, errors[1]);
  });

  it('hears an attempt past its deadline once, though its handler throws later', async (t) => {
    const { queue, channel } = await open(t, { maxRetries: 1 }, { deadline: 50 });
    const failures = listen(queue);
    const finish = gate();
    channel.subscribe({ concurrency: 2, process: () => finish.opened.then(fail) });
    const { id } = await channel.publish(1);
    await until(() => failures.length === 2, 'two failures');
    finish.open();
    await channel.settled();
    assert.deepEqual(
      failures.map(({ messageId, error, retried, willRetry }) => [messageId, error.name, retried, willRetry]),
      [
        [id, 'TimeoutError', 0, true],
        [id, 'TimeoutError', 1, false],
      ],
    );
  });

  it('hears nothing of a cancelled attempt', async (t) => {
    const { queue, channel } = await open(t);
    const failures = listen(queue);
    const process = (_, { signal }) => until(() => signal.throwIfAborted(), 'the cancel');
    const attempts = recordTyped(channel, { process });
    const { id } = await channel.publish(1);
    await untilAttempts(attempts, 1);
    await channel.cancel(id);
    await assert.rejects(channel.result(id), queueError('CANCELLED'));
    assert.deepEqual(failures, []);
  });

  it('logs a listener that throws, goes on to the next, and forgets one after off', async (t) => {
    const { queue, channel } = await open(t);
    const broken = () => Promise.reject(new Error('no pager'));
    queue.on('failed', broken);
    const failures = listen(queue);
    channel.subscribe({ process: fail });
    await assert.rejects(run(channel, 1), queueError('MESSAGE_FAILED'));
    queue.off('failed', broken);
    await assert.rejects(run(channel, 2), queueError('MESSAGE_FAILED'));
    assert.equal(failures.length, 2);
    assert.equal(logged(queue.logs, 'error', /listener failed.*no pager/).length, 1);
    assert.throws(() => queue.on('fail', broken), queueError('INVALID_ARGUMENT', "'failed'"));
  });
});
