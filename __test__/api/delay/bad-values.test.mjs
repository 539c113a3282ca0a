import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { fail, record } from '../../support/handlers.mjs';
import { untilDead } from '../../support/inspect.mjs';
import { createQueue, openChannel, queueError, withVariables } from '../../support/queue.mjs';
import { addEntry, keysOfChannel, redisForFile, untilEmpty } from '../../support/redis.mjs';

const redis = await redisForFile();
const { url, client } = redis;

const WRONG_TIMES = [-1, NaN, Infinity, -Infinity, 1e300, Number.MAX_SAFE_INTEGER, '5s', true, {}];
const fixed = (settings) => ({ type: 'fixed', delay: 100, ...settings });
const WRONG_BACKOFFS = [
  ...WRONG_TIMES.map((delay) => [fixed({ delay }), 'backoff.delay']),
  ...WRONG_TIMES.map((max) => [fixed({ max }), 'backoff.max']),
  ...[-0.1, 1.1, NaN, '0.5'].map((jitter) => [fixed({ jitter }), 'backoff.jitter']),
  [fixed({ type: 'linear' }), 'backoff.type', 'fixed', 'exponential'],
  [{ delay: 100 }, 'backoff.type'],
  [{ type: 'fixed' }, 'backoff.delay'],
  [fixed({ jiter: 0.5 }), 'jiter'],
  [1000, 'backoff'],
];

describe('a publish is refused by name, and stores nothing, for a wrong', { concurrency: true }, () => {
  const cases = {
    // A time since 1970 in place of a duration is the usual way to get an absurd delay.
    delay: [...WRONG_TIMES, Date.now(), new Date()].map((delay) => [delay, 'delay']),
    backoff: WRONG_BACKOFFS,
    dedupe: [
      ...[...WRONG_TIMES, 0, undefined].map((ttl) => [{ key: 'a', ttl }, 'dedupe.ttl']),
      ...['', undefined, null, NaN, {}, '\ud800', 'x'.repeat(100_000)].map((key) => [
        { key, ttl: 100 },
        'dedupe.key',
      ]),
      [{ key: 'a', ttl: 100, extend: true }, 'extend'],
      ['a', 'dedupe'],
    ],
  };
  for (const [option, values] of Object.entries(cases)) {
    it(option, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      for (const [value, ...names] of values) {
        const publishing = queue.publish(channel, 1, { [option]: value });
        await assert.rejects(publishing, queueError('INVALID_OPTION', ...names), inspect(value));
      }
      assert.deepEqual(await keysOfChannel(client, channel), []);
    });
  }
});

describe('the default backoff', () => {
  it('is refused by name as an option', (t) => {
    for (const [backoff, ...names] of WRONG_BACKOFFS) {
      assert.throws(
        () => createQueue(t, { url, backoff }),
        queueError('INVALID_OPTION', ...names),
        inspect(backoff),
      );
    }
  });

  const variables = [
    ['linear', '100', 'QUEUE_BACKOFF_TYPE'],
    ['fixed', '5s', 'QUEUE_BACKOFF_DELAY'],
    ['fixed', '-1', 'QUEUE_BACKOFF_DELAY'],
    ['fixed', '', 'QUEUE_BACKOFF_DELAY'],
  ];
  for (const [type, delay, name] of variables) {
    it(`of the type "${type}" and the delay "${delay}" is refused for ${name}`, (t) => {
      withVariables({ QUEUE_BACKOFF_TYPE: type, QUEUE_BACKOFF_DELAY: delay }, () =>
        assert.throws(() => createQueue(t, { url }), queueError('INVALID_OPTION', name)),
      );
    });
  }
});

it('a wrong backoff that another producer stored loses no message and stops no other', async (t) => {
  const { queue, channel } = await openChannel(t, redis);
  await addEntry(client, channel, {
    content: '1',
    options: '{"maxRetries":1,"backoff":{"type":"x","delay":-1}}',
  });
  await queue.publish(channel, 2);
  record(queue, channel, { process: (number) => number === 1 && fail() });
  await untilEmpty(client, channel);
  assert.deepEqual(
    (await untilDead(queue, channel, 1)).map(({ content }) => content),
    [1],
  );
});
