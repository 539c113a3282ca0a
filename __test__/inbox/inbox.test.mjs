// Any Redis client publishes through a channel's inbox.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { recordStarts, recordTyped, subscribeAll, untilAttempts } from '../support/handlers.mjs';
import { untilDead, untilStats } from '../support/inspect.mjs';
import { contentsOf, range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { assertSeries } from '../support/prometheus.mjs';
import { keyOf } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

const openChannel = await channelsForFile();

/** Also gives `add(message, options, id)`, as a foreign client would do it. */
async function open(...settings) {
  const opened = await openChannel(...settings);
  const inbox = keyOf(opened.channel.name, 'inbox');
  const addFields = (fields, id = '*') => opened.call('XADD', inbox, id, ...Object.entries(fields).flat());
  const add = (message, options, id) =>
    addFields({ content: JSON.stringify(message), ...(options && { options: JSON.stringify(options) }) }, id);
  return { ...opened, inbox, add, addFields };
}

describe('an entry', { concurrency: true }, () => {
  test('is stored as the typed publish with the same options would store it', async (t) => {
    const { channel, add, nothingLeft } = await open(t);
    const cases = [
      undefined,
      { maxRetries: 3, timeout: 0, backoff: { type: 'fixed', delay: 5 }, data: { tenant: 'é' } },
      { group: 'acme', priority: 4, keep: null },
    ];
    const seen = recordTyped(channel, {}, (message, { queueOptions, group, priority }) => ({
      message,
      queueOptions,
      group,
      priority,
    }));
    for (const [index, options] of cases.entries()) {
      await add({ text: '😀\0' }, options);
      await channel.publish({ text: '😀\0' }, options);
      await untilAttempts(seen, 2 * index + 2);
      assert.deepEqual(seen.at(-1), seen.at(-2));
    }
    assert.equal(seen.at(-1).group, 'acme');
    await nothingLeft();
  });

  test('can be followed by its id, and is not stored twice under it', async (t) => {
    const { channel, add } = await open(t);
    for (const number of [1, 2]) await add(number, { id: 'order-7', keep: HOUR });
    const starts = recordStarts(channel, { process: (number) => number * 10 });
    await channel.settled();
    assert.deepEqual([starts, await channel.result('order-7')], [[1], 10]);
  });

  test('is debounced', async (t) => {
    const { channel, add } = await open(t);
    for (const number of range(3)) await add(number, { debounce: { key: 'k', wait: 50 } });
    const starts = recordStarts(channel);
    await untilAttempts(starts, 1);
    await channel.settled();
    assert.deepEqual(starts, [2]);
  });

  test('has its delay and its dedupe counted from when it was added', async (t) => {
    const { channel, add } = await open(t);
    const [ago, dedupe] = [(ms) => `${Date.now() - ms}-0`, { key: 'k', ttl: HOUR }];
    await add('first', { dedupe }, ago(5 * HOUR));
    await add('repeat', { dedupe }, ago(4.5 * HOUR));
    await add('second', { dedupe }, ago(3 * HOUR));
    await add('overdue', { delay: HOUR }, ago(2 * HOUR));
    await add('later', { delay: 3 * HOUR }, ago(HOUR));
    await add('after it', {}, ago(0.5 * HOUR));
    const starts = recordStarts(channel);
    await untilAttempts(starts, 4);
    await channel.settled();
    assert.deepEqual(starts, ['first', 'second', 'overdue', 'after it']);
    const [{ dueAt }] = await channel.delayed();
    assert.equal(Math.round((dueAt - Date.now()) / HOUR), 2);
  });

  test('is a duplicate by its dedupe key, even if the time of that ends before it is moved in', async (t) => {
    const { channel, add, call, inbox } = await open(t);
    const now = async () => Number((await call('TIME'))[0]) * 1000;
    const dedupe = { key: 'k', ttl: 500 };
    const { id } = await channel.publish('first', { dedupe });
    // An entry's id tells when it was added.
    await add('repeat', { dedupe }, id);
    const ending = (await now()) + 1500;
    await until(async () => (await now()) > ending, "the key's end");
    // This sweeps what has expired.
    await channel.publish('other', { dedupe: { key: 'other', ttl: 1 } });
    const starts = recordStarts(channel);
    await channel.settled();
    assert.deepEqual([starts, await call('XLEN', inbox)], [['first', 'other'], 0]);
  });

  test('is polled for, with one warning, if the user may not run XREAD', ONE_SERVER, async (t) => {
    const { url, connect, add, call } = await open(t);
    if (!(await call('ACL', 'SETUSER', 'no-xread', 'on', '>secret', '~*', '+@all', '-xread').catch(() => {})))
      return t.skip('the server has no ACL');
    await call('ACL', 'SETUSER', 'no-xread', 'allchannels').catch(() => {});
    const { queue, channel } = await connect({ url: url.replace('://', '://no-xread:secret@') });
    await add(1);
    const starts = recordStarts(channel);
    await until(() => logged(queue.logs, 'warn', /XREAD is refused/).length, 'the warning');
    await add(2);
    await untilAttempts(starts, 2);
    assert.deepEqual(logged(queue.logs, 'error'), []);
  });

  test('waits until it is moved in, can be cleared, and makes its channel known', async (t) => {
    const { queue, channel, add } = await open(t);
    await add(0, {}, `${Date.now() - HOUR}-0`);
    await Promise.all(range(300).map((number) => add(number)));
    const { waiting, inbox, oldestWaitingMs } = await channel.stats();
    assert.deepEqual([waiting, inbox, Math.round(oldestWaitingMs / HOUR)], [301, 301, 1]);
    const names = (await queue.channels()).filter((name) => name.includes(channel.name));
    assert.deepEqual(names, [channel.name]);
    assert.equal(await channel.clear(), 301);
    assert.equal((await channel.stats()).waiting, 0);
  });

  test('stays in the inbox while the channel is full, and keeps its place', async (t) => {
    const { queue, channel, add } = await open(t);
    await channel.configure({ maxLen: 5, groups: { maxLen: 1 } });
    await channel.pause();
    for (const number of range(12)) await add(number, { group: 'a' });
    const starts = recordStarts(channel);
    await untilStats(queue, channel.name, { waiting: 12, inbox: 7 });
    await channel.resume();
    await channel.settled();
    assert.deepEqual(starts, range(12));
  });

  test('pushes out the oldest message if the overflow says so', async (t) => {
    const { queue, channel, add } = await open(t);
    await channel.configure({ maxLen: 2, overflow: 'drop' });
    await channel.pause();
    for (const number of range(5)) await add(number);
    recordStarts(channel);
    await until(() => logged(queue.logs, 'warn', /past maxLen/).length, 'the warning');
    assert.deepEqual(contentsOf(await channel.waiting()), [3, 4]);
  });
});

describe('a wrong entry', { concurrency: true }, () => {
  const options = (text) => ({ content: '1', options: text });
  const WRONG = [
    [options('{"maxRetry":3}'), /unknown option maxRetry: did you mean maxRetries/],
    [options('{"attempts":3}'), /did you mean maxRetries/],
    [options('{"group":7}'), /group must be a string/],
    [options('{"delay":"1000"}'), /delay must be a number/],
    [options('{"retried":1}'), /unknown option retried/],
    [options('{"id":"a","debounce":{"key":"k","wait":1}}'), /debounce can not be used with id/],
    [options('{"data":{"timeout":1}}'), /data can not have the key timeout/],
    [options('{"data":[]}'), /data must be an object/],
    [options("{'group': 'a'}"), /options: key must be a string/],
    [options('"group"'), /options must be an object/],
    [options('['.repeat(5000)), /options: recursion limit/],
    [options(Buffer.from([0xff])), /options field is not UTF-8/],
    [{ content: '1', group: 'a' }, /unknown field "group"/],
    [{ options: '{}' }, /no content/],
    [{ content: `"${'x'.repeat(2000)}"` }, /maxMessageSize is 1024/],
    [{ content: "{'to': 1}", options: '{"group":"a"}' }, /content is not JSON|content field/],
  ];

  test('is a malformed dead letter that names the mistake, and holds up no other', async (t) => {
    const { queue, channel, add, addFields } = await open(t, {}, { maxMessageSize: 1024 });
    for (const [index, [fields]] of WRONG.entries()) await Promise.all([addFields(fields), add(index)]);
    const starts = recordStarts(channel);
    const letters = await untilDead(queue, channel.name, WRONG.length);
    await channel.settled();
    assert.deepEqual(starts, range(WRONG.length));
    assert.deepEqual(new Set(letters.map(({ reason }) => reason)), new Set(['malformed']));
    WRONG.forEach(([, error], index) => assert.match(letters[index].error, error));
    assert.equal(logged(queue.logs, 'warn', /inbox.*maxRetry/).length, 1);
    assertSeries(await queue.metrics(), {
      [`dead_lettered_total{channel="${channel.name}",reason="malformed"}`]: WRONG.length,
    });
  });

  test('is checked again when it is replayed, and never runs without its options', async (t) => {
    const { queue, channel, connect, add, nothingLeft } = await open(t, {}, { maxMessageSize: 1024 });
    await add('x'.repeat(2000), { group: 'a' });
    const starts = recordStarts(channel);
    const [first] = await untilDead(queue, channel.name, 1);
    assert.equal((await channel.replay({ all: true })).replayed, 1);
    const [second] = await untilDead(queue, channel.name, 1);
    assert.deepEqual([second.id === first.id, second.error, starts], [false, first.error, []]);

    await channel.unsubscribe();
    const roomy = (await connect({ maxMessageSize: 4096 })).channel;
    const groups = recordTyped(roomy, {}, (_, { group }) => group);
    await channel.replay([second.messageId]);
    await nothingLeft();
    assert.deepEqual(groups, ['a']);
  });
});

describe('entries are moved in once and in order', { concurrency: true }, () => {
  const groupOf = (number) => `g${number % 7}`;
  const byGroup = (numbers) => range(7).map((rest) => numbers.filter((number) => number % 7 === rest));

  for (const readConnections of ['own', 'shared']) {
    test(`by several consumers with ${readConnections} connections`, async (t) => {
      const { connect, add, nothingLeft } = await open(t);
      const consumers = await Promise.all(range(4).map(() => connect({ readConnections })));
      const starts = await subscribeAll(consumers.map(({ channel }) => channel));
      await Promise.all(range(1000).map((number) => add(number, { group: groupOf(number) })));
      await untilAttempts(starts, 1000);
      for (let number = 1000; number < 1200; number++) await add(number, { group: groupOf(number) });
      await nothingLeft();
      assert.deepEqual(byGroup(starts), byGroup(range(1200)));
    });
  }

  test('when the reply is lost', ONE_SERVER, async (t) => {
    const { connect, add, proxy: startProxy, nothingLeft } = await open(t);
    for (const number of range(10)) await add(number, number % 2 ? { keep: 1 } : undefined);
    const proxy = await startProxy();
    const lost = proxy.loseReply({ request: /is_lenient/, reply: /flushed/ });
    const starts = recordStarts((await connect({ url: proxy.url })).channel);
    await lost;
    await nothingLeft();
    assert.deepEqual(starts, range(10));
  });

  test('when Redis refuses one half-way', async (t) => {
    const { queue, channel, add, call, nothingLeft } = await open(t);
    const names = keyOf(channel.name, 'queue-names');
    await call('SET', names, 'of the wrong type');
    await Promise.all([add(0), add(1), add(2, { id: 'two' }), add(3)]);
    const starts = recordStarts(channel);
    await until(() => logged(queue.logs, 'error', /WRONGTYPE/).length, 'the error');
    await untilAttempts(starts, 2);
    await call('DEL', names);
    await nothingLeft();
    assert.deepEqual(starts, range(4));
  });
});

for (const [kind, settings] of [
  ['plain', {}],
  ['limited', { concurrency: 5 }],
]) {
  test(`an entry of a ${kind} channel's stream with a group gets one warning that names the inbox`, async (t) => {
    const { queue, channel, call, inbox } = await open(t);
    await channel.configure(settings);
    const starts = recordStarts(channel);
    const warnings = () => logged(queue.logs, 'warn').filter((line) => line.includes(inbox));
    const addToStream = async (options) => {
      const count = starts.length;
      await call('XADD', channel.name, '*', 'content', '1', 'options', JSON.stringify(options));
      await untilAttempts(starts, count + 1);
    };
    await addToStream({ tenant: { group: 'a' } });
    assert.deepEqual(warnings(), []);
    for (const _ of range(2)) await addToStream({ group: 'a' });
    assert.match(warnings().join('\n'), /^[^\n]*has group in its options[^\n]*$/);
  });
}
