// The public types of publishing inside a database transaction.
import type { Channel } from './channel';
import type { ChannelPublishOptions } from './publish';
import type { Uninferred } from './received';
import type { ChildChannel } from './steps';

/** Runs one statement, and resolves to what the driver gives: `(sql, values) => pool.query(sql, values)`. */
export type Query = (sql: string, values: string[]) => PromiseLike<unknown>;

export interface OutboxOptions {
  dialect: 'postgres' | 'mysql' | 'mariadb';
  /** For the relay. It must use a pool, or a connection on which the program has no transactions. */
  query: Query;
  /** A name, or `schema.name`. `queue_outbox` by default. Each Redis server needs a table of its own. */
  table?: string | undefined;
}

/** A message that is stored in Redis if its transaction commits. */
export interface Staged {
  /** Its `messageId`. There is none with `dedupe` or `debounce`, since it may become part of another message. */
  id: string | undefined;
}

export interface Outbox {
  /** The statement that makes the table, for your migrations. */
  readonly sql: string;
  /** Makes the table if it is missing, and relays. Every instance may call it, after `connect`. */
  start(): Promise<void>;
  /** Stops relaying, and lets another instance take over. The adapter's `close` calls it. */
  stop(): Promise<void>;
  /** Adds a row through `query`, which belongs to your transaction. It needs neither `start` nor Redis. */
  publish<Message = unknown>(
    query: Query,
    channel: ChildChannel<Message, unknown>,
    message: Uninferred<Message>,
    options?: ChannelPublishOptions,
  ): Promise<Staged>;
}

export type TransactionOptions = ChannelPublishOptions & {
  /** A Sequelize transaction of the app's database. Without one, the message is published at once. */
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
