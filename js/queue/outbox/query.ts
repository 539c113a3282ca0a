// Calls the user's `query`, and reads its answer.
import { QueueError } from '../errors';
import { inCleanContext } from '../guest/async-context';
import type { Statement } from '../native/addon';
import type { Query } from '../types/outbox';

const EXAMPLE = '(sql, values) => pool.query(sql, values)';

export function checkQuery(query: unknown, code: 'INVALID_OPTION' | 'INVALID_ARGUMENT'): void {
  if (typeof query !== 'function') throw new QueueError(code, `query must be a function, such as ${EXAMPLE}`);
}

/** It stays in the caller's async context, where a library may look for its transaction. */
export async function run(query: Query, { sql, values }: Statement): Promise<unknown> {
  const answer = query(sql, values);
  // What mysql2 gives without /promise has a `then` that only throws.
  if (typeof answer?.then === 'function' && !('onResult' in answer)) return answer;
  throw new QueueError(
    'INVALID_ARGUMENT',
    `query must return a promise, as ${EXAMPLE} does with pg and mysql2/promise`,
  );
}

/** For the outbox's own statements, which must not join a transaction of the caller. Each value is given as text. */
export async function runAlone(query: Query, statement: Statement): Promise<string[][]> {
  const answer = await inCleanContext(() => run(query, statement));
  if (!statement.sql.startsWith('SELECT')) return [];
  // pg gives { rows }, mysql2 and Sequelize give [rows, fields], and others give the rows.
  const rows = Array.isArray(answer) ? (Array.isArray(answer[0]) ? answer[0] : answer) : Object(answer).rows;
  if (Array.isArray(rows)) return rows.map((row: object) => Object.values(row).map(String));
  throw new QueueError('INVALID_ARGUMENT', `query must resolve to the driver's result, as ${EXAMPLE} does`);
}
