import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { channelsForFile } from '../support/channel.mjs';
import { range } from '../support/lists.mjs';
import { queueError } from '../support/queue.mjs';
import { until } from '../support/wait.mjs';
import { KEEP, resultOf, untilState, untilTidy } from './support.mjs';

const open = await channelsForFile();
const LARGEST = 'x'.repeat((1 << 20) - 2);

/** The error of a message with retries, which must have spent none. */
async function errorOf(channel, message) {
  const { id } = await channel.publish(message, { maxRetries: 3, ...KEEP });
  const { cause } = await channel.result(id).then(assert.fail, (error) => error);
  assert.equal((await channel.status(id)).retried, 0);
  return cause.message;
}

describe('a mistake is refused by name', () => {
  test('a name used twice, a step inside a step, and a name that was another kind', async (t) => {
    const { channel } = await open(t);
    const inner = async (step) => (await nextTurn(), await step.sleep('inner', 1));
    const runAgain = () => Promise.reject(new RetryLater(0));
    let runs = 0;
    const mistakes = [
      [
        async (step) => [await step.run('a', () => {}), await step.run('a', () => {})],
        /"a" is called twice; number it/,
      ],
      [
        (step) => step.run('outer', () => step.run('inner', () => {})),
        /"inner" is called inside another step/,
      ],
      [(step) => step.run('outer', async () => await inner(step)), /"inner" is called inside another step/],
      [
        (step) => (runs++ === 0 ? step.sleep('a', 0).then(runAgain) : step.run('a', () => {})),
        /"a" is stored as another kind/,
      ],
    ];
    channel.subscribe({ process: (at, { step }) => mistakes[at][0](step) });
    for (const [at, [, pattern]] of mistakes.entries()) assert.match(await errorOf(channel, at), pattern);
  });

  test('wrong arguments and options', async (t) => {
    const { channel } = await open(t);
    const work = () => assert.fail('it ran');
    const mistakes = [
      [(step) => step.run(work), 'INVALID_ARGUMENT', /name must be a string/],
      [(step) => step.run('', work), 'INVALID_ARGUMENT', /1 to 1024 bytes/],
      [(step) => step.run('\ud800', work), 'INVALID_ARGUMENT', /name must be a string/],
      [(step) => step.run('a', Promise.resolve()), 'INVALID_ARGUMENT', /a name and a function/],
      [(step) => step.run('a', work, { retries: 1 }), 'INVALID_OPTION', /retries.*maxRetries/],
      [(step) => step.run('a', work, { timeout: -1 }), 'INVALID_OPTION', /timeout/],
      [(step) => step.run('a', work, { backoff: 5 }), 'INVALID_OPTION', /backoff/],
      [(step) => step.sleep('a', '1h'), 'INVALID_ARGUMENT', /milliseconds or a Date/],
      [(step) => step.sleep('a', NaN), 'INVALID_OPTION', /ms.*NaN/],
      [(step) => step.sleep('a', new Date('never')), 'INVALID_OPTION', /date.*NaN/],
      [(step) => step.waitFor('a', 1000), 'INVALID_OPTION', /must be an object/],
      [(step) => step.waitFor('a', { timout: 1 }), 'INVALID_OPTION', /timeout/],
      [(step) => step.waitFor('a', { schema: {} }), 'INVALID_OPTION', /Standard Schema/],
      [(step) => step.map('a', channel, new Set([1])), 'INVALID_ARGUMENT', /an array/],
      [(step) => step.map('a', channel, [1], { group: 'g' }), 'INVALID_OPTION', /group/],
      [(step) => step.map('a', channel, [1], { concurrency: 1.5 }), 'INVALID_OPTION', /concurrency/],
    ];
    channel.subscribe({
      async process(at, { step }) {
        const { code, message } = await mistakes[at][0](step).catch((error) => error);
        return step.run('a', () => [code, message]);
      },
    });
    for (const [at, [, code, pattern]] of mistakes.entries()) {
      const error = await resultOf(channel, at);
      assert.equal(error[0], code, error[1]);
      assert.match(error[1], pattern);
    }
  });

  test('a wrong notification, and more than 1,000 unread', async (t) => {
    const opened = await open(t);
    const { channel } = opened;
    const { id } = await channel.publish({});
    await assert.rejects(channel.notify('unknown', 'a'), queueError('NOT_FOUND', '"unknown"'));
    await assert.rejects(channel.notify(id, ''), queueError('INVALID_ARGUMENT', 'event'));
    await assert.rejects(channel.notify(id, { by: 'ops' }), queueError('INVALID_ARGUMENT', 'event'));
    await assert.rejects(channel.notify(id, 'a', new Map()), queueError('INVALID_MESSAGE', 'Map'));
    await assert.rejects(channel.notify(id, 'a', 1, { id: 'k' }), queueError('INVALID_OPTION', 'key'));
    await assert.rejects(channel.notify(id, 'a', `${LARGEST}x`), queueError('MESSAGE_TOO_LARGE', '1048576'));
    await Promise.all(range(1000).map((at) => channel.notify(id, 'a', at, { key: `${at}` })));
    await assert.rejects(channel.notify(id, 'a'), queueError('QUEUE_FULL', '1000 notifications'));
    channel.subscribe({ process: async (_, { step }) => [await step.waitFor('a'), await step.waitFor('b')] });
    await untilState(channel, id, 'parked');
    await channel.notify(id, 'b');
    await untilTidy(opened);
  });
});

describe('a limit holds, and is refused beyond', { concurrency: true }, () => {
  test('10,000 steps', async (t) => {
    const opened = await open(t);
    const { channel } = opened;
    let count = 0;
    channel.subscribe({
      async process(_, { step }) {
        const results = await Promise.all(range(9999).map((at) => step.run(`${at}`, () => (count++, at))));
        assert.deepEqual(results, range(9999));
        await step.sleep('last', 200);
        await step.run('one more', () => count++);
      },
    });
    assert.match(await errorOf(channel, {}), /10000 steps; publish a successor/);
    const [{ messageId }] = await channel.deadLetters();
    assert.deepEqual([count, (await channel.status(messageId)).steps.length], [9999, 10_000]);
    await channel.purge({ all: true });
    await untilTidy(opened);
  });

  test('1,000 parkings', async (t) => {
    const { channel } = await open(t);
    let runs = 0;
    const options = { maxRetries: 1e6, backoff: { type: 'fixed', delay: 1e6 } };
    channel.subscribe({ process: (_, { step }) => (runs++, step.run('never', assert.fail, options)) });
    const error = errorOf(channel, {});
    while ((await channel.stats()).dead === 0) await channel.wake({ all: true });
    assert.match(await error, /park 1000 times; publish a successor/);
    assert.equal(runs, 1001);
  });

  test('64 MiB of results, from steps or from children', async (t) => {
    const opened = await open(t);
    const { channel } = opened;
    let count = 0;
    channel.subscribe({
      async process(way, { step }) {
        if (way === 'child') return LARGEST;
        if (way === 'map') return step.map('all', channel, Array(65).fill('child'));
        for (; ; count++) await step.run(`${count}`, () => LARGEST);
      },
    });
    assert.match(await errorOf(channel, 'run'), /would pass 67108864 bytes/);
    assert.equal(count, 64);
    const { id } = await channel.publish('map', KEEP);
    await assert.rejects(channel.result(id), /1 of 65 children failed/);
    assert.match((await channel.status(id)).error, /past 64 MiB/);
    await channel.purge({ all: true });
    await untilTidy(opened);
  });

  test('100,000 children', async (t) => {
    const { channel } = await open(t);
    channel.subscribe({ process: (_, { step }) => step.map('all', channel, Array(100_001).fill(0)) });
    assert.match(await errorOf(channel, {}), /a map may have 100000 children/);
  });

  test('children 32 deep', async (t) => {
    const { channel } = await open(t);
    const refusals = [];
    channel.subscribe({
      process: (depth, { step }) =>
        step.call('below', channel, depth + 1).catch(({ message }) => void refusals.push([depth, message])),
    });
    await resultOf(channel, 0);
    await until(() => refusals.length > 0, 'a refusal');
    assert.deepEqual(
      refusals.map(([depth]) => depth),
      [32],
    );
    assert.match(refusals[0][1], /32 deep/);
  });
});
