// What the log and a dead letter say of a failure or a mistake.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../scripts/redis.mjs';
import { fail, record } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { connectQueue, createQueue, openChannel, publishAll } from '../support/queue.mjs';
import { redisForFile, uniqueChannel, untilEmpty } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();
const { url } = redis;
const LONG = 'x'.repeat(100_000);
const coded = (message, code, options) => Object.assign(new Error(message, options), { code });
const linesCounted = (lines) =>
  lines.reduce((sum, line) => sum + 1 + Number(/and (\d+) more like it/.exec(line)?.[1] ?? 0), 0);

describe('a failure', { concurrency: true }, () => {
  const THROWN = {
    'a wrapped fetch': [
      async () =>
        new Error('not sent', { cause: await fetch(`http://127.0.0.1:${await freePort()}`).catch((e) => e) }),
      process.versions.bun
        ? /^Error: not sent\n[^]*Caused by: TypeError[^]*ECONNREFUSED/
        : /^Error: not sent\n[^]*fetch failed[^]*ECONNREFUSED/,
    ],
    'long messages': [
      () => coded(LONG, 'OUTER', { cause: coded(LONG, 'INNER', { cause: 'the root' }) }),
      /OUTER[^]*error-details\.test[^]*INNER[^]*the root$/,
    ],
    'inner errors': [
      () =>
        new AggregateError([coded(LONG, 'FIRST'), new Error('second', { cause: { status: 503 } })], 'both'),
      /both[^]*FIRST[^]*second[^]*status: 503/,
    ],
    'an object that is no error': [
      () => ({ body: LONG, code: 'E_PLAIN', cause: coded('deep', 7) }),
      /E_PLAIN[^]*code: 7/,
    ],
    'a long chain': [
      () => range(100).reduce((cause) => new Error(LONG, { cause }), coded('root', 'E_ROOT')),
      /86 more[^]*root \[code: E_ROOT\]/,
    ],
    'a cause that can not be read': [
      () => Object.defineProperty(new Error('outer'), 'cause', { get: fail }),
      /^Error: outer\n/,
    ],
    'a message that is an object': [
      () => Object.assign(new Error('x'), { message: { reason: 'quota' }, name: ['Api'] }),
      /^\[ 'Api' \]: { reason: 'quota' }\n    at /,
    ],
    'a code that is an object': [
      () => coded('refused', { grpc: 14 }),
      /^Error: refused \[code: { grpc: 14 }\]\n/,
    ],
    'an error with only fields': [
      () => Object.assign(new Error({}), { body: { reason: 'quota' } }),
      /^Error: { body: { reason: 'quota' } }\n/,
    ],
    'inner errors that are no text': [
      () => new AggregateError([Object.assign(Object.create(null), { a: 1 }), Symbol('b')]),
      /^AggregateError: .*{ a: 1 }; Symbol\(b\)\n/,
    ],
    'errors by field': [
      () => Object.assign(new Error('invalid'), { errors: { email: 'taken' } }),
      /^Error: invalid\n[^]*email: 'taken'/,
    ],
    'a deep object': [() => ({ response: { data: { errors: [{ detail: 'taken' }] } } }), /detail: 'taken'/],
    'a message from a getter': [
      () =>
        new (class {
          get message() {
            return 'private';
          }
        })(),
      /private/,
    ],
    'a stack that can not be read': [
      () => Object.defineProperty(new Error('outer'), 'stack', { get: fail }),
      /^Error: outer/,
    ],
  };
  for (const [name, [make, expected]] of Object.entries(THROWN)) {
    it(`keeps what explains ${name}`, async (t) => {
      const { queue, channel } = await openChannel(t, redis);
      await queue.publish(channel, 1);
      record(queue, channel, { process: async () => Promise.reject(await make()) });
      const [{ error }] = await untilDead(queue, channel, 1);
      assert.match(error, expected);
      assert.ok(error.length < 16_000);
    });
  }

  it('shows no credential of a request that it carries', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const config = {
      url: '/invoices',
      auth: { password: "it's SECRET" },
      headers: { Authorization: 'Bearer SECRET', 'X-Api-Key': 'SECRET', 'set-cookie': ['id=SECRET'] },
    };
    const thrown = [
      { config },
      Object.assign(new Error(), { config }),
      new Error('x', { cause: { config } }),
    ];
    await publishAll(queue, channel, range(thrown.length));
    record(queue, channel, { process: (index) => Promise.reject(thrown[index]) });
    const letters = await untilDead(queue, channel, thrown.length);
    assert.ok(letters.every(({ error }) => error.includes('/invoices')));
    assert.doesNotMatch(JSON.stringify([letters, queue.logs]), /SECRET/);
  });

  it('that is retried is logged with its message, attempt, error and next run', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { id } = await queue.enqueue(channel, 1, {
      maxRetries: 2,
      backoff: { type: 'exponential', delay: 10 },
    });
    record(queue, channel, {
      process: () => Promise.reject(new Error('not sent', { cause: coded('no', 'E_NO') })),
    });
    await untilDead(queue, channel, 1);
    await queue.close();
    const [message, error] = [
      `redis queue channel (${channel}): message ${id}`,
      'Error: not sent; caused by Error: no [code: E_NO]',
    ];
    assert.deepEqual(logged(queue.logs, 'info', /failed/), [
      `${message} failed on attempt 1, and runs again in 10 ms: ${error}`,
      `${message} failed on attempt 2, and runs again in 20 ms: ${error}`,
    ]);
    assert.deepEqual(logged(queue.logs, 'warn'), [`${message} became a dead letter, failed: ${error}`]);
  });
});

describe('log lines', { concurrency: true }, () => {
  it('of one kind are few, and count the rest', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await publishAll(queue, channel, range(300));
    record(queue, channel, { process: fail });
    for (const _ of range(500)) await assert.rejects(queue.publish(channel, undefined));
    const lines = () => [logged(queue.logs, 'warn', /became a dead letter/), logged(queue.logs, 'error')];

    await until(() => String(lines().map(linesCounted)) === '300,500', 'the counts');

    for (const { length } of lines()) assert.ok(length <= 15, `${length} lines`);
  });

  it('that come just after a count are counted too, when a flood ends', async (t) => {
    const queue = createQueue(t, { url });
    const lines = () => logged(queue.logs, 'error');
    let refused = 0;
    const refuse = () => void queue.publish('flood', refused++).catch(() => {});
    await until(() => {
      range(10).forEach(refuse);
      return lines().length > 10;
    }, 'the first count');
    await until(() => linesCounted(lines()) === refused, 'the last count');
  });

  it('that were left out are counted at close', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    for (const _ of range(50)) await assert.rejects(queue.publish(channel, undefined));
    await queue.close();
    const lines = logged(queue.logs, 'error');
    assert.deepEqual([lines.length, linesCounted(lines)], [11, 50]);
  });

  it('about ever new channels are limited too', async (t) => {
    const queue = createQueue(t, { url });
    await Promise.allSettled(range(5000).map((number) => queue.publish(`name-${number}`, 1)));
    await queue.close();
    const lines = logged(queue.logs, 'error');
    assert.deepEqual([lines.length, linesCounted(lines)], [1011, 5000]);
  });

  it('of different channels, and alerts, are all written', async (t) => {
    const queue = await connectQueue(t, { url, alerts: { dead: 1 } });
    for (const channel of range(30).map(() => uniqueChannel())) {
      await publishAll(queue, channel, [1, 2]);
      record(queue, channel, { process: fail });
    }
    await until(() => logged(queue.logs, 'warn', /alert raised/).length === 30, 'every alert');
    assert.equal(logged(queue.logs, 'info', /client connected$/).length, 30);
  });

  for (const state of ['full', 'not connected']) {
    it(`end, when the logger publishes them to a queue that is ${state}`, async (t) => {
      const channel = uniqueChannel();
      const lines = [];
      async function error(line) {
        lines.push(line);
        await sleep(1);
        await Promise.all([queue.publish(channel, line), queue.publish(channel, line)]);
      }
      const queue = createQueue(t, { url, maxLen: 1, overflow: 'reject', logger: { error } });
      if (state === 'full') await queue.connect().then(() => queue.publish(channel, 'fills it'));

      await assert.rejects(queue.publish(channel, 'one too many'));

      await until(() => lines.length > 10, 'the count');
      // Only time can show that a window ends with no line.
      for (let seen = 0; seen < lines.length; await sleep(5500)) {
        seen = lines.length;
        assert.ok(seen <= 13, `${seen} lines`);
      }
    });
  }
});

describe('one warning, with the remedy', { concurrency: true }, () => {
  function assertWarnings(queue, channel, patterns) {
    const lines = logged(queue.logs, 'warn');
    assert.equal(lines.length, patterns.length, lines.join('\n'));
    patterns.forEach((pattern, index) => assert.match(lines[index], pattern));
    assert.ok(lines.every((line) => line.includes(channel)));
  }

  it('is given for an async idle', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    queue.subscribe(channel, { idle: async () => false, process() {} });
    await publishAll(queue, channel, range(5));
    await untilEmpty(redis.client, channel);
    assertWarnings(queue, channel, [/idle returned a promise.*return a boolean/]);
  });

  it('is given for a second subscribe, unless it has the same event', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const event = { process() {} };
    for (const _ of range(2)) queue.subscribe(channel, event);
    assertWarnings(queue, channel, []);
    for (const _ of range(2)) record(queue, channel);
    assertWarnings(queue, channel, [/second subscribe.*unsubscribe first/]);
  });
});
