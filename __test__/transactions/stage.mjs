// A table and a channel of the test's own, and the adapters that the test puts on them.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { afterAdapters } from '../support/cleanup.mjs';
import { recordStarts } from '../support/handlers.mjs';
import { connectQueue } from '../support/queue.mjs';
import { keyOf, uniqueChannel } from '../support/redis.mjs';
import { gate, until } from '../support/wait.mjs';
import { connect, createPool } from './databases.mjs';

/** Tell the relay's statements apart. */
export const STATEMENTS = {
  'listing the channel': /^UPDATE .* SET body/,
  'reading the bodies': /^SELECT id, time_ms/,
  deleting: /^DELETE/,
  'seeing that the rows are gone': /^SELECT count/,
};
export const LOOK = /^SELECT id, token.* state = 'new'/;
export const HOLD = /^UPDATE .* SET state = 'held'/;

export const uniqueName = () => `t_${randomUUID().slice(0, 8)}`;

/** A `query` that stands still at the first statement that matches, `before` or `after` it has run, until `wake`. */
export function freezing(query, pattern, when) {
  const [reached, woken] = [gate(), gate()];
  let isArmed = true;
  const stand = () => (reached.open(), woken.opened);
  return {
    reached: reached.opened,
    wake: woken.open,
    async query(sql, values) {
      const isIt = isArmed && pattern.test(sql);
      if (isIt) isArmed = false;
      if (isIt && when === 'before') await stand();
      const result = await query(sql, values);
      if (isIt && when === 'after') await stand();
      return result;
    },
  };
}

export async function stage(
  t,
  { database, redis },
  { table = uniqueName(), url = database.url, name = uniqueChannel() } = {},
) {
  const closing = (client) => (afterAdapters(t, () => client.end()), client);
  const pool = closing(createPool(url));

  /** An adapter with an outbox that is not started. `statements` has all that the outbox has asked by itself. */
  async function instance({ query = pool.query, ...options } = {}) {
    const queue = await connectQueue(t, { url: redis.url, lease: 1000, ...options });
    const statements = [];
    const noting = (sql, values) => (statements.push(sql), query(sql, values));
    const outbox = queue.outbox({ dialect: database.dialect, query: noting, table });
    const count = (pattern) => statements.filter((sql) => pattern.test(sql)).length;
    /** Waits until the relay has been through its loop this many more times. */
    const rounds = (more, pattern = LOOK) => {
      const goal = count(pattern) + more;
      return until(() => count(pattern) >= goal, `${more} more of ${pattern}`);
    };
    return { queue, outbox, logs: queue.logs, statements, count, rounds };
  }

  const own = await instance({ lease: 60_000 });
  const channel = own.queue.channel(name);
  const rows = () => pool.rows(`SELECT id, state FROM ${table} WHERE state <> 'lease' ORDER BY id`);
  const untilRows = (count) =>
    until(async () => (await rows()).length === count, `${count} rows in the table`);

  /** The rows that a channel's fences still have. */
  async function receipts(of = name) {
    const all = Object.entries(await redis.client.hGetAll(keyOf(of, 'queue-receipts')));
    return all
      .filter(([token]) => token.startsWith('outbox-'))
      .flatMap(([, text]) => text.split(' ').slice(3));
  }

  return {
    ...own,
    table,
    pool,
    name,
    channel,
    instance,
    rows,
    untilRows,
    receipts,
    connect: async (options) => closing(await connect(url, options)),
    createTable: () => pool.query(own.outbox.sql),
    /** Commits one row. */
    publish: (message, options, to = channel) => own.outbox.publish(pool.query, to, message, options),
    consume: (event) => recordStarts(channel, event),

    async relay(options) {
      const started = await instance(options);
      await started.outbox.start();
      return started;
    },

    /** Waits until the table and the channel are empty, and sees that Redis keeps nothing of the rows for long. */
    async done() {
      await untilRows(0);
      await until(async () => (await receipts()).length === 0, 'the receipts to be forgotten');
      await channel.settled({ timeout: 20_000 });
      const expiries = await redis.client.zRangeWithScores(keyOf(name, 'queue-expiries'), 0, -1);
      for (const { value, score } of expiries.filter(({ value }) => value.startsWith('routbox-'))) {
        assert.ok(score < Date.now() + 120_000, `${value} stays until ${score}`);
      }
    },
  };
}
