// `publish(message, { transaction })`: an outbox in the app's database, whose table is made at the first use.
import type { RedisQueueAdapter } from '../queue/adapter';
import { QueueError } from '../queue/errors';
import { clearTimer, now, setTimer } from '../queue/guest/clock';
import type { Timer } from '../queue/guest/clock';
import type { TableOutbox } from '../queue/outbox';
import type { Logger } from '../queue/types/adapter';
import type { Channel } from '../queue/types/channel';
import type { HostChannel, Query, TransactionOptions } from '../queue/types/outbox';
import { summarizeThrown } from '../queue/values/thrown';
import type { HostApp, HostSequelize } from './host';

/** Until there is a table, a running app asks this often whether another process has made it. */
const LOOK_MS = 30_000;

export class Transactions {
  readonly #app: HostApp;
  readonly #adapter: RedisQueueAdapter;
  readonly #log: Required<Logger>;
  #outbox: TableOutbox | undefined;
  #tableMade: Promise<void> | undefined;
  #isRunning = false;
  #nextLook: Timer | undefined;

  constructor(app: HostApp, adapter: RedisQueueAdapter, log: Required<Logger>) {
    this.#app = app;
    this.#adapter = adapter;
    this.#log = log;
  }

  extend<Message, Result, Parsed>(
    channel: Channel<Message, Result, Parsed>,
  ): HostChannel<Message, Result, Parsed> {
    const publishNow = channel.publish.bind(channel);
    const publish = async (message: Message, given?: TransactionOptions) => {
      if (!Object.hasOwn(given ?? {}, 'transaction')) return publishNow(message, given);
      const { transaction, ...options } = given as TransactionOptions;
      if (transaction === undefined || transaction === null) return publishNow(message, options);
      return this.#getOutbox().publish(this.#queryIn(transaction), channel, message, options);
    };
    return Object.assign(channel, { publish }) as HostChannel<Message, Result, Parsed>;
  }

  /** Relays once there is a table, which may have rows from before a crash. */
  start(): void {
    this.#isRunning = true;
    if (dialectOf(this.#app.db.sequelize)) void this.#look();
  }

  async stop(): Promise<void> {
    this.#isRunning = false;
    clearTimer(this.#nextLook);
    await this.#outbox?.stop();
  }

  async #look(): Promise<void> {
    clearTimer(this.#nextLook);
    try {
      const outbox = this.#getOutbox();
      if ((await outbox.hasTable()) && this.#isRunning) {
        this.#tableMade ??= Promise.resolve();
        return await outbox.start();
      }
    } catch (thrown) {
      if (this.#isRunning)
        this.#log.warn(`redis queue can not start its outbox yet: ${summarizeThrown(thrown)}`);
    }
    clearTimer(this.#nextLook);
    if (this.#isRunning) this.#nextLook = setTimer(now() + LOOK_MS, () => void this.#look());
  }

  #queryIn(transaction: object): Query {
    const { sequelize } = this.#app.db;
    if (Object(transaction).sequelize !== sequelize) {
      throw new QueueError(
        'INVALID_OPTION',
        "transaction must be a Sequelize transaction of the app's main database",
      );
    }
    return async (sql, values) => {
      await (this.#tableMade ??= this.#makeTable().catch((error: unknown) => {
        this.#tableMade = undefined;
        throw error;
      }));
      return queryOf(sequelize, transaction)(sql, values);
    };
  }

  /** On a connection of its own, since transactions that wait for the table may have all of the app's pool. */
  async #makeTable(): Promise<void> {
    const { sequelize } = this.#app.db;
    const own = new sequelize.constructor({ ...sequelize.options, pool: { min: 0, max: 1 } });
    await this.#getOutbox()
      .makeTable(queryOf(own, null))
      .finally(() => own.close());
    if (this.#isRunning) void this.#look();
  }

  #getOutbox(): TableOutbox {
    if (this.#outbox) return this.#outbox;
    const { sequelize, options } = this.#app.db;
    const dialect = dialectOf(sequelize);
    if (!dialect) {
      throw new QueueError(
        'INVALID_OPTION',
        `transaction needs PostgreSQL, MySQL or MariaDB, not ${sequelize.getDialect()}`,
      );
    }
    const schema = dialect === 'postgres' && options.schema ? `${options.schema}.` : '';
    const table = `${schema}${options.tablePrefix ?? ''}queue_outbox`;
    const query: Query = (sql, values) => queryOf(this.#app.db.sequelize, null)(sql, values);
    return (this.#outbox = this.#adapter.outbox({ dialect, table, query }) as TableOutbox);
  }
}

function dialectOf(sequelize: HostSequelize) {
  return (['postgres', 'mysql', 'mariadb'] as const).find((dialect) => dialect === sequelize.getDialect());
}

/** Sequelize takes `$1` only as `bind`, and `?` only as `replacements`. */
function queryOf(sequelize: HostSequelize, transaction: object | null): Query {
  const key = sequelize.getDialect() === 'postgres' ? 'bind' : 'replacements';
  return (sql, values) =>
    sequelize.query(sql, { [key]: values, transaction, logging: false, useMaster: true });
}
