// Publishing inside a database transaction. Rust writes the statements and relays; this runs them.
import { QueueError } from '../errors';
import { inCleanContext } from '../guest/async-context';
import { endsWithin } from '../guest/clock';
import type { Hooks } from '../hooks';
import type { Adapter as NativeAdapter, OutboxRelay, OutboxTable, Statement } from '../native/addon';
import { callNative, settingsJson } from '../native/calls';
import { loadNative } from '../native/load';
import { encode, sortTypedOptions } from '../publish/options';
import type { Session } from '../session';
import { destinationOf } from '../steps/children';
import type { Outbox, OutboxOptions, Query, Staged } from '../types/outbox';
import type { ChannelPublishOptions } from '../types/publish';
import { checkAgainst } from '../values/schema';
import { summarizeThrown } from '../values/thrown';
import { checkQuery, run, runAlone } from './query';

export interface OutboxParts {
  native: NativeAdapter;
  hooks: Hooks;
  session: () => Session;
  /** Those that `close` has to stop. */
  started: Set<Outbox>;
}

export class TableOutbox implements Outbox {
  readonly #parts: OutboxParts;
  readonly #table: OutboxTable;
  readonly #query: Query;
  /** From `start` to `stop`. */
  #starting: Promise<void> | undefined;
  #relay: OutboxRelay | undefined;
  #ended: Promise<unknown> | undefined;

  constructor(options: OutboxOptions, parts: OutboxParts) {
    checkQuery(options?.query, 'INVALID_OPTION');
    const settings = settingsJson(options);
    this.#table = callNative(() => new (loadNative().OutboxTable)(parts.native, settings));
    this.#query = options.query;
    this.#parts = parts;
  }

  get sql(): string {
    return this.#table.setUp().create.sql;
  }

  async publish(
    query: Query,
    channel: unknown,
    message: unknown,
    options?: ChannelPublishOptions,
  ): Promise<Staged> {
    checkQuery(query, 'INVALID_ARGUMENT');
    const { place, telemetry } = this.#parts.hooks;
    const { name, defaults, schema } = destinationOf(channel, place, 'outbox');
    const insert = async (traceparent: string | undefined): Promise<Staged> => {
      const encoded = encode(message, sortTypedOptions(options, defaults), traceparent);
      const row = callNative(() =>
        this.#table.insert(name, encoded.content, encoded.options, encoded.extras),
      );
      const checking = schema && checkAgainst(schema, encoded.content);
      if (checking) await checking;
      // The driver's error stays as it is: its code tells the caller whether to try the transaction again.
      await run(query, row.statement);
      return { id: row.messageId };
    };
    return telemetry ? telemetry.publish(name, insert) : insert(undefined);
  }

  async start(): Promise<void> {
    if (this.#starting) return this.#starting;
    const session = this.#parts.session();
    this.#parts.started.add(this);
    const starting: Promise<void> = this.makeTable().then(
      () => {
        if (this.#starting !== starting)
          throw new QueueError('CLOSED', 'the outbox stopped while it was starting');
        this.#startRelay(session, starting);
      },
      (error: unknown) => {
        this.#forget(starting);
        throw error;
      },
    );
    return (this.#starting = starting);
  }

  async stop(): Promise<void> {
    this.#starting = undefined;
    this.#relay?.stop();
    await this.#ended;
    if (!this.#starting) this.#parts.started.delete(this);
  }

  async hasTable(): Promise<boolean> {
    return (await this.#setUp(this.#table.setUp().find, this.#query)).length > 0;
  }

  /** It asks first, since even `IF NOT EXISTS` needs the right to create tables. */
  async makeTable(query = this.#query): Promise<void> {
    const { find, create, check, isUnfit } = this.#table.setUp();
    const isThere = async (): Promise<boolean> => (await this.#setUp(find, query)).length > 0;
    if (!(await isThere())) {
      await this.#setUp(create, query).catch(async (error: unknown) => {
        // Another instance may have been quicker.
        if (!(await isThere())) throw error;
      });
    }
    await this.#setUp(check, query);
    if (isUnfit && (await this.#setUp(isUnfit, query)).length > 0) {
      throw new QueueError(
        'DATABASE_ERROR',
        "the outbox's query must use connections that have autocommit on, and are not READ UNCOMMITTED",
      );
    }
  }

  async #setUp(statement: Statement, query: Query): Promise<string[][]> {
    const [rows, timeout] = [runAlone(query, statement), loadNative().QUERY_TIMEOUT_MS];
    const isInTime = await endsWithin(rows, timeout).catch((cause: unknown) => {
      if (cause instanceof QueueError) throw cause;
      const task =
        statement.sql === this.sql ? 'make its table (outbox.sql has the statement)' : 'read its table';
      throw new QueueError('DATABASE_ERROR', `the outbox can not ${task}: ${summarizeThrown(cause)}`, {
        cause,
      });
    });
    if (isInTime) return rows;
    throw new QueueError('DATABASE_ERROR', `the outbox's query gave no answer in ${timeout} ms`);
  }

  #startRelay(session: Session, starting: Promise<void>): void {
    const ask = (number: number, statement: Statement): void =>
      void runAlone(this.#query, statement).then(
        (rows) => relay.answer(number, rows),
        (thrown: unknown) => relay.answer(number, [], summarizeThrown(thrown)),
      );
    let end: () => void;
    const ended = new Promise<void>((resolve) => (end = resolve)).then(() => this.#forget(starting));
    const relay = callNative(() => inCleanContext(() => this.#table.relay(session.native, ask, end)));
    this.#relay = relay;
    this.#ended = Promise.all([this.#ended, ended]).then(() => {});
  }

  #forget(starting: Promise<void>): void {
    if (this.#starting !== starting) return;
    this.#starting = undefined;
    this.#parts.started.delete(this);
  }
}
