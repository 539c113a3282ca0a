// What is promised when all is well.
import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { test } from 'node:test';
import { z } from 'zod';
import { recordStarts, recordTyped, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { queueError } from '../support/queue.mjs';
import { streamEntries } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';
import { stage, uniqueName } from './stage.mjs';

export function publishing(servers) {
  const { dialect } = servers.database;

  test('a committed message runs once, and a rolled-back one never', async (t) => {
    const s = await stage(t, servers);
    const [relay, client, starts] = [await s.relay(), await s.connect(), s.consume()];
    for (const end of ['ROLLBACK', 'COMMIT']) {
      await client.query('BEGIN');
      await s.outbox.publish(client.query, s.channel, end);
      await relay.rounds(2);
      assert.deepEqual(starts, []);
      await client.query(end);
    }
    await s.done();
    assert.deepEqual(starts, ['COMMIT']);
    assert.deepEqual([...logged(relay.logs, 'warn'), ...logged(relay.logs, 'error')], []);
  });

  test('a late commit with an early row number is not skipped, and holds up nobody meanwhile', async (t) => {
    const s = await stage(t, servers);
    const [, client, starts] = [await s.relay(), await s.connect(), s.consume()];
    await client.query('BEGIN');
    await s.outbox.publish(client.query, s.channel, 'late');
    // As one page that is most of the table, which tempts MySQL to scan it.
    const other = await s.connect();
    await other.query('BEGIN');
    for (const number of range(50)) await s.outbox.publish(other.query, s.channel, number);
    await other.query('COMMIT');
    await s.done();
    await client.query('COMMIT');
    await s.done();
    assert.deepEqual(starts, [...range(50), 'late']);
  });

  test('a backlog of several pages keeps its order, in a channel and in each group', async (t) => {
    const s = await stage(t, servers);
    await s.createTable();
    const client = await s.connect();
    const groups = [undefined, 'a', 'b'];
    await client.query('BEGIN');
    for (const n of range(1200)) await s.outbox.publish(client.query, s.name, n, { group: groups[n % 3] });
    await client.query('COMMIT');
    const starts = s.consume();
    await s.relay();
    await s.done();
    for (const rest of range(3)) {
      const isOfGroup = (n) => n % 3 === rest;
      assert.deepEqual(starts.filter(isOfGroup), range(1200).filter(isOfGroup));
    }
  });

  test('content comes back byte for byte, whatever the character sets and the SQL mode', async (t) => {
    const s = await stage(t, servers, { name: `é 🐘 %41 '"\\ ? $1 ${uniqueName()}` });
    const client = await s.connect({ charset: 'latin1' });
    await client.query(
      dialect === 'mysql' ? "SET sql_mode = 'NO_BACKSLASH_ESCAPES'" : "SET client_encoding = 'LATIN1'",
    );
    await s.relay();
    const texts = [
      '🐘 中文 é',
      '\u0000',
      '\ud83d',
      `'); DROP TABLE x; -- \\' " ? $1 \n`,
      '🐘\\'.repeat(1 << 20),
    ];
    const messages = [...texts, null, { z: 1e21, a: [0.1, {}] }];
    for (const message of messages)
      await s.outbox.publish(client.query, s.channel, message, { data: { note: texts[0] } });
    await s.untilRows(0);
    const stored = await streamEntries(servers.redis.client, s.name);
    assert.equal(stored.length, messages.length);
    for (const [at, { fields }] of stored.entries()) {
      assert.ok(fields.content === JSON.stringify(messages[at]), `message ${at}`);
      assert.deepEqual(JSON.parse(fields.options), { note: texts[0] });
    }
  });

  test("publish gives the messageId, and the options and the channel's defaults apply", async (t) => {
    const s = await stage(t, servers);
    await s.createTable();
    const channel = s.queue.channel(s.name, { keep: HOUR, maxRetries: 2 });
    const plain = await s.publish('plain', undefined, channel);
    const own = await s.publish('own', { id: 'order-7', group: '🐘', priority: 3 }, channel);
    await s.publish('duplicate', { id: 'order-7' }, channel);
    await s.relay();
    await s.untilRows(0);
    const attempts = recordTyped(channel, { process: (message) => `${message} done` });
    assert.deepEqual(
      [await channel.result(plain.id), await channel.result(own.id)],
      ['plain done', 'own done'],
    );
    await s.done();
    assert.deepEqual(
      attempts.map(({ context: it }) => [it.messageId, it.group, it.priority, it.queueOptions.maxRetries]),
      [
        ['order-7', '🐘', 3, 2],
        [plain.id, undefined, 0, 2],
      ],
    );
  });

  test('delay and dedupe count from the publish, and debounce merges a backlog', async (t) => {
    const s = await stage(t, servers);
    await s.createTable();
    const age = (ms) => s.pool.query(`UPDATE ${s.table} SET time_ms = time_ms - ${ms}`);
    const dedupe = { key: 'k', ttl: HOUR };
    const start = Date.now();
    await s.publish('overdue', { delay: HOUR });
    await s.publish('in an hour', { delay: 3 * HOUR });
    const end = Date.now();
    assert.deepEqual(await s.publish('long ago', { dedupe }), { id: undefined });
    await age(2 * HOUR);
    for (const message of ['just now', 'duplicate']) await s.publish(message, { dedupe });
    for (const message of ['first', 'last'])
      await s.publish(message, { debounce: { key: 'k', wait: 2 * HOUR } });
    await s.relay();
    await s.untilRows(0);
    const starts = s.consume();
    await untilAttempts(starts, 3);
    await until(async () => (await s.channel.stats()).active === 0, 'the handlers end');
    assert.deepEqual(starts.toSorted(), ['just now', 'long ago', 'overdue']);
    assert.equal((await s.channel.stats()).waiting, 0);
    const delayed = await s.channel.delayed();
    assert.deepEqual(
      delayed.map(({ content }) => content),
      ['in an hour', 'last'],
    );
    assert.ok(delayed[0].dueAt >= start + HOUR && delayed[0].dueAt < Date.now() - start + end + HOUR + 10);
  });

  test('a row that is relayed late is no duplicate of a message that was published after its ttl', async (t) => {
    const s = await stage(t, servers);
    await s.createTable();
    const dedupe = { key: 'k', ttl: HOUR };
    for (const message of ['long ago', 'repeat']) await s.publish(message, { dedupe });
    await s.pool.query(`UPDATE ${s.table} SET time_ms = time_ms - ${2 * HOUR}`);
    await s.channel.publish('just now', { dedupe });
    await s.relay();
    await s.untilRows(0);
    const waiting = await s.channel.waiting();
    assert.deepEqual(
      waiting.map(({ content }) => content),
      ['just now', 'long ago'],
    );
  });

  test('options and the schema are checked at the call, and no row is written', async (t) => {
    const s = await stage(t, servers);
    await s.createTable();
    const strict = s.queue.channel(s.name, { schema: z.string().refine(async (text) => text !== 'no') });
    const [small, foreign] = [
      await s.instance({ maxMessageSize: 10 }),
      await s.instance({ prefix: 'other:' }),
    ];
    const { query } = s.pool;
    for (const [call, ...expected] of [
      [() => s.publish(1, { grop: 'a' }), 'INVALID_OPTION', 'grop'],
      [() => s.publish(1, { delay: -1 }), 'INVALID_OPTION', 'delay'],
      [() => s.publish(undefined), 'INVALID_MESSAGE'],
      [() => s.publish('no', {}, strict), 'INVALID_MESSAGE', 'schema'],
      [() => s.publish(1, {}, ''), 'INVALID_ARGUMENT', 'channel'],
      [() => s.publish(1, {}, '{mail}:deadletter'), 'INVALID_ARGUMENT', 'keeps for itself'],
      [() => s.publish(1, {}, {}), 'INVALID_ARGUMENT', 'queue.channel()'],
      [() => small.outbox.publish(query, s.name, 'x'.repeat(20)), 'MESSAGE_TOO_LARGE'],
      [() => foreign.outbox.publish(query, s.channel, 1), 'INVALID_ARGUMENT', 'another Redis'],
      [() => s.outbox.publish(s.pool.driver, s.channel, 1), 'INVALID_ARGUMENT', 'query must be a function'],
      [() => s.outbox.publish(() => {}, s.channel, 1), 'INVALID_ARGUMENT', 'query must return a promise'],
    ]) {
      await assert.rejects(call, queueError(...expected));
    }
    assert.deepEqual(await s.rows(), []);
    await s.publish('yes', {}, strict);
    await s.untilRows(1);
  });

  test("the driver's error reaches the caller of publish as it is", async (t) => {
    const s = await stage(t, servers);
    await assert.rejects(s.publish(1), { code: dialect === 'mysql' ? 'ER_NO_SUCH_TABLE' : '42P01' });
  });

  test('one table serves adapters with different prefixes and databases', async (t) => {
    const s = await stage(t, servers);
    const places = [{}, { prefix: 'a:' }, { url: `${servers.redis.url}/1` }];
    const all = await Promise.all(places.map((place) => s.instance(place)));
    const starts = all.map(({ queue }) => recordStarts(queue.channel(s.name)));
    await s.createTable();
    for (const [at, { outbox }] of all.entries()) await outbox.publish(s.pool.query, s.name, at);
    for (const [at, { outbox }] of all.entries()) {
      await outbox.start();
      await untilAttempts(starts[at], 1);
      await s.untilRows(all.length - at - 1);
    }
    assert.deepEqual(starts, [[0], [1], [2]]);
  });

  test('a relay takes the rows of an instance that reaches Redis under another address', async (t) => {
    const s = await stage(t, servers);
    await s.relay({ url: (await proxyForTest(t, servers.redis.url)).url });
    const starts = s.consume();
    await s.outbox.publish(s.pool.query, s.name, 'hello');
    await untilAttempts(starts, 1);
  });

  test('a channel that only an outbox has fed is listed, and its publishes are counted', async (t) => {
    const s = await stage(t, servers);
    const { queue, outbox } = await s.relay({ prefix: `${uniqueName()}:` });
    await outbox.publish(s.pool.query, s.name, 1);
    await s.untilRows(0);
    assert.deepEqual(await queue.channels(), [s.name]);
    assert.match(await queue.metrics(), /digiforce_queue_published_total\{.*\} 1$/m);
    const isRegistered = async () => (await servers.redis.client.keys('t_*:channel-registry')).length > 0;
    await until(isRegistered, 'the channel is in the registry');
  });

  test('rows for a prefix that nobody relays to are reported, with the statement that moves them', async (t) => {
    const s = await stage(t, servers);
    await s.createTable();
    await (await s.instance({ prefix: 'old:' })).outbox.publish(s.pool.query, s.name, 'left');
    await s.pool.query(`UPDATE ${s.table} SET time_ms = time_ms - ${HOUR}`);
    const [relay, starts] = [await s.relay(), s.consume()];
    const warning = await until(() => logged(relay.logs, 'warn', /nobody relays them/)[0], 'the warning');
    assert.deepEqual(starts, []);
    await s.pool.query(warning.split('run: ')[1]);
    await s.done();
    assert.deepEqual(starts, ['left']);
  });

  test("the relay's statements run in no caller's async context, and those of publish in the caller's", async (t) => {
    const s = await stage(t, servers);
    const [storage, seen] = [new AsyncLocalStorage(), new Set()];
    const query = (sql, values) => (
      seen.add(`${/'new', [^']/.test(sql)} ${storage.getStore()}`),
      s.pool.query(sql, values)
    );
    const { outbox } = await s.instance({ query });
    await storage.run('request', async () => {
      await outbox.start();
      await outbox.publish(query, s.name, 1);
    });
    await s.untilRows(0);
    assert.deepEqual(seen, new Set(['false undefined', 'true request']));
  });
}
