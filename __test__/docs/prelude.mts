// What a fragment of the manual may take for granted. Each export is a global, for the compiler and at run time.
// The package's own exports are not here, so a sample has to import them as a user does.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { PermanentError, RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import type RedisQueuePlugin from 'digiforce-plugin-queue-adapter-redis';

const receiver = createServer((_, response) => response.end()).listen(0, '127.0.0.1');
await once(receiver, 'listening');

export const hook = {
  url: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`,
  body: '{}',
  customerId: 'acme',
};

export const queue = new RedisQueueAdapter();
export const reports = queue.channel<{ month: string }, { pages: number }>('reports');
export const webhooks = queue.channel<typeof hook>('webhooks');

export const render = async (_month: string, _signal?: AbortSignal) => 12;
export const send = async (_to: string, _text: string) => {};
export const pay = async (_cents: number, _options: { idempotencyKey: string }) => ({ id: 'charge-1' });
export const refund = async (_charge: string, _options: { idempotencyKey: string }) => {};
export const ship = async (_charge: string) => {};
export const warehouse = {
  insert: async (_rows: unknown[], _options: { signal: AbortSignal }) =>
    [] as { index: number; reason: string }[],
};
export const reportError = (_error: unknown) => {};
export const currentUser = async (_request: { headers: object }) =>
  undefined as { email: string; isAdmin: boolean } | undefined;
export const makeToken = async () => 'token';

const transaction = { query: async (_sql: string, _values?: unknown[]) => ({ rowCount: 1 }) };
export const db = { transaction: (work: (tx: typeof transaction) => Promise<void>) => work(transaction) };

/** A pool of `pg`, which only the compiler has. */
export declare const pool: typeof transaction & {
  connect(): Promise<typeof transaction & { release(): void }>;
};

/** The host, which only the compiler has. */
export declare const app: {
  db: { sequelize: { transaction(work: (transaction: object) => Promise<void>): Promise<void> } };
  eventQueue: Pick<RedisQueueAdapter, 'publish'>;
  pm: { get(name: string): RedisQueuePlugin };
};

// A dead letter to list, and a waiting message for each handler whose sample publishes none.
const failing = new RedisQueueAdapter({ logger: {} });
failing.subscribe('reports', { process: () => Promise.reject(new PermanentError('invoice 1042 not found')) });
await Promise.all([queue.connect(), failing.connect()]);
await reports.publish({ month: '2029-11' });
await reports.settled();
await failing.close();

await reports.publish({ month: '2029-12' });
await webhooks.publish(hook, { group: hook.customerId });
await queue.publish('credits', { account: 7, amount: 100 });
