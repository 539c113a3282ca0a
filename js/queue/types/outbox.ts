// The public types of publishing inside a database transaction.
import type { Channel } from './channel';
import type { ChannelPublishOptions } from './publish';
import type { Uninferred } from './received';
import type { ChildChannel } from './steps';

/**
 * Runs one statement, and resolves to what the driver gives, or to an array of rows:
 * `(sql, values) => pool.query(sql, values)`.
 *
 * Statements use `$1` on PostgreSQL and `?` on MySQL. With Sequelize, pass the values as `bind` on PostgreSQL and
 * as `replacements` on MySQL. With Knex on PostgreSQL, write `knex.raw(sql.replace(/\$\d+/g, '?'), values)`.
 */
export type Query = (sql: string, values: string[]) => PromiseLike<unknown>;

export interface OutboxOptions {
  /** It is tested on PostgreSQL 15, MySQL 9.6 and MariaDB 10.11. */
  dialect: 'postgres' | 'mysql' | 'mariadb';
  /**
   * For the relay, which moves rows to Redis. It must use a pool on the primary, or a connection on which the
   * program has no transactions. Inside your transaction, the relay notices and waits.
   */
  query: Query;
  /**
   * A name, or `schema.name`. `queue_outbox` by default. Rows do not name a Redis server, so each server needs a
   * table of its own. Adapters with different prefixes or database numbers can share one. If you change either
   * while rows are left, the relay warns after a minute, with the `UPDATE` that hands them over.
   */
  table?: string | undefined;
}

/** A message that is stored in Redis if its transaction commits. */
export interface Staged {
  /**
   * Its `messageId`, which `status`, `result` and `cancel` know once the row has reached Redis. There is none with
   * `dedupe` or `debounce`, since it may become part of another message.
   */
  id: string | undefined;
}

export interface Outbox {
  /**
   * The statement that makes the table, for your migrations. The program then needs only `SELECT`, `INSERT`,
   * `UPDATE` and `DELETE`. A row's `body` is the message as JSON, in Base64. Leave the row whose `state` is
   * `lease` alone.
   */
  readonly sql: string;
  /**
   * Makes the table if it is missing, and starts relaying. Every instance may call it, after `connect`. One of
   * them polls the table ten times a second, and if it dies, another takes over in about 6 s. A row is deleted
   * once Redis has its message, so set `waitReplicas` if a failover must not lose it.
   *
   * It rejects with `DATABASE_ERROR` if it cannot make or read the table, or if MySQL has `autocommit` off or
   * reads `READ UNCOMMITTED`. Later errors are logged and retried. While it is started, `queue.settled` and a
   * test's `advance` also wait for committed rows.
   */
  start(): Promise<void>;
  /** Stops relaying, and lets another instance take over. The adapter's `close` calls it. */
  stop(): Promise<void>;
  /**
   * Checks the message, and inserts a row through `query`, which belongs to your transaction. It needs neither
   * `start` nor Redis. Two messages of a channel keep their order if they were published one after the other in a
   * transaction, or if the first had committed before the second was published.
   *
   * `delay` and `dedupe.ttl` count from this call, and a `debounce` from when the row is relayed. Redis keeps a
   * relayed row's key for ten minutes past its `ttl`, so a repeat can run if an outage delays it for longer.
   *
   * On MySQL under `REPEATABLE READ`, rolling back to a savepoint before a publish blocks other publishers until
   * that transaction ends. `READ COMMITTED` avoids that.
   */
  publish<Message = unknown>(
    query: Query,
    channel: ChildChannel<Message, unknown>,
    message: Uninferred<Message>,
    options?: ChannelPublishOptions,
  ): Promise<Staged>;
}

export type TransactionOptions = ChannelPublishOptions & {
  /**
   * A Sequelize transaction of the app's main database. Without one, the message is published at once. The first
   * use makes the table `queue_outbox`, with the app's schema and table prefix. Other instances look for that
   * table every 30 s, and relay once it exists.
   */
  transaction: object | null | undefined;
};

/** A channel of the plugin, whose `publish` also takes a transaction. */
export type HostChannel<Message = unknown, Result = unknown, Parsed = Message> = Channel<
  Message,
  Result,
  Parsed
> & {
  publish(message: Message, options: TransactionOptions): Promise<Staged>;
};
