// Rows that Redis does not take.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { recordStarts } from '../support/handlers.mjs';
import { contentsOf, range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { redisForTest, uniqueChannel } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';
import { freezing, HOLD, LOOK, stage, STATEMENTS } from './stage.mjs';

const PASS = /^SELECT id, token.* state = 'held'/;

export function refusals(servers) {
  test('a refused row stays, is reported once, and blocks only its own group', async (t) => {
    const s = await stage(t, servers);
    await s.channel.configure({ groups: { maxLen: 1 } });
    await s.createTable();
    for (const message of ['a1', 'a2', 'b1', 'a3']) await s.publish(message, { group: message[0] });
    const relay = await s.relay();
    await s.untilRows(2);
    await s.publish('a4', { group: 'a' });
    await s.publish('plain');
    await s.untilRows(3);
    await relay.rounds(2, PASS);
    assert.deepEqual(contentsOf(await s.channel.waiting()).toSorted(), ['a1', 'b1', 'plain']);
    assert.deepEqual(logged(relay.logs, 'error'), [
      `redis queue channel (${s.name}): row 2 stays in ${s.table}: the channel is full: the message's group has reached the maxLen of its settings`,
    ]);
    const starts = s.consume();
    await s.done();
    assert.deepEqual(
      starts.filter((message) => message[0] === 'a'),
      ['a1', 'a2', 'a3', 'a4'],
    );
  });

  test('a later row of the group does not overtake, though Redis would take it, even under the next relay', async (t) => {
    const s = await stage(t, servers);
    await s.channel.configure({ maxLen: 1 });
    await s.channel.publish('in the way', { delay: HOUR });
    await s.createTable();
    await s.publish('refused', { group: 'a', delay: HOUR });
    await s.publish('behind', { group: 'a' });
    const first = await s.relay();
    await first.rounds(2, PASS);
    await first.outbox.stop();
    await s.publish('further behind', { group: 'a' });
    await (await s.relay()).rounds(2, PASS);
    assert.equal((await s.channel.stats()).waiting, 0);
    await s.publish('not delayed, and of no group');
    await s.untilRows(3);
  });

  test('a full channel is fed in order as it drains', async (t) => {
    const s = await stage(t, servers);
    await s.channel.configure({ maxLen: 10 });
    const [, starts] = [await s.relay(), s.consume()];
    for (const number of range(150)) await s.publish(number);
    await s.done();
    assert.deepEqual(starts, range(150));
  });

  test('pages of refused rows in many groups starve nobody, and are not read at each look', async (t) => {
    const s = await stage(t, servers);
    await s.channel.configure({ maxLen: 1 });
    await s.createTable();
    const client = await s.connect();
    await client.query('BEGIN');
    for (const n of range(1201)) await s.outbox.publish(client.query, s.name, n, { group: `g${n % 600}` });
    await client.query('COMMIT');
    const other = s.queue.channel(uniqueChannel());
    const [relay, others] = [await s.relay({ lease: 5000 }), recordStarts(other)];
    await s.publish('gets through', {}, other);
    await until(() => others.length === 1, 'the other message');
    await relay.rounds(12, PASS);
    const [before, start] = [relay.count(PASS), performance.now()];
    await relay.rounds(20, LOOK);
    assert.ok(performance.now() - start > 500, 'it waits between its looks');
    assert.ok(relay.count(PASS) - before < 15);

    await s.channel.configure({ maxLen: null });
    const starts = s.consume({ concurrency: 50 });
    await s.done();
    assert.deepEqual(
      starts.toSorted((a, b) => (a % 600) - (b % 600)),
      range(1201).toSorted((a, b) => (a % 600) - (b % 600)),
    );
  });

  test('a damaged row and one that is too large for Redis block their groups, or only themselves', async (t) => {
    const args = ['--proto-max-bulk-len', '1mb', '--client-query-buffer-limit', '1mb'];
    const s = await stage(t, { ...servers, redis: await redisForTest(t, { args }) });
    await s.createTable();
    const large = 'x'.repeat(2 << 20);
    for (const group of [undefined, 'a']) await s.publish('damaged', { group });
    await s.pool.query(`UPDATE ${s.table} SET body = 'not a message', size = NULL`);
    for (const group of [undefined, 'b']) await s.publish(large, { group });
    for (const group of [undefined, 'a', 'b', 'c']) await s.publish(`after ${group}`, { group });
    const [relay, starts] = [await s.relay({ lease: 5000 }), s.consume()];
    await s.untilRows(6);
    await s.channel.settled();
    assert.deepEqual(starts.toSorted(), ['after c', 'after undefined']);
    assert.match(
      logged(relay.logs, 'error').join('\n'),
      /row 1 stays .*damaged[^]*row 3 stays .*larger than Redis takes/,
    );

    await s.pool.query(`DELETE FROM ${s.table} WHERE id <= 4`);
    await s.done();
    assert.deepEqual(starts.slice(2).toSorted(), ['after a', 'after b']);
  });

  test('a channel whose key has the wrong type holds up no other', async (t) => {
    const s = await stage(t, servers);
    await servers.redis.client.set(s.name, 'text');
    const other = s.queue.channel(uniqueChannel());
    const [relay, others] = [await s.relay(), recordStarts(other)];
    for (const number of range(3)) await s.publish(number);
    await s.publish('other', {}, other);
    await until(
      () => others.length === 1 && logged(relay.logs, 'error', /rows stay .*WRONGTYPE/)[0],
      'the report',
    );
    await servers.redis.client.del(s.name);
    const starts = s.consume();
    await s.done();
    assert.deepEqual(starts, range(3));
  });

  test('a relay that has been replaced can not set rows aside behind the back of the next', async (t) => {
    const s = await stage(t, servers);
    await s.channel.configure({ maxLen: 1 });
    await s.createTable();
    for (const number of range(2)) await s.publish(number);
    const [old, next] = [HOLD, STATEMENTS['reading the bodies']].map((it) =>
      freezing(s.pool.query, it, 'before'),
    );
    const first = await s.relay({ query: old.query });
    await old.reached;
    await s.relay({ query: next.query, lease: 5000 });
    await next.reached;
    old.wake();
    await first.rounds(1, /^SELECT holder/);
    assert.deepEqual(
      (await s.rows()).map(({ state }) => state),
      ['new'],
    );
    next.wake();
  });
}
