// What an adapter has logged.
import assert from 'node:assert/strict';
import { until } from './wait.mjs';

/** A logger that keeps its lines in `logs`, as `{ level, message }`. */
export function captureLogs() {
  const logs = [];
  const keep = (level) => (message) => void logs.push({ level, message });
  return {
    logs,
    logger: { debug: keep('debug'), info: keep('info'), warn: keep('warn'), error: keep('error') },
  };
}

/** The messages of the lines with this level that match `pattern`. */
export function logged(logs, level, pattern = /(?:)/) {
  return logs
    .filter((line) => line.level === level && pattern.test(line.message))
    .map(({ message }) => message);
}

export const outagesBegun = (logs) => logged(logs, 'warn', /^redis queue outage began: \S/);

export const outagesEnded = (logs) => logged(logs, 'info', /^redis queue outage ended after \d+ ms$/);

/** Takes an adapter or a worker. */
export const outageBegins = (actor) =>
  until(() => outagesBegun(actor.logs).length > 0, 'an outage is logged');

export async function assertOneOutageLogged(actor) {
  await until(() => outagesEnded(actor.logs).length > 0, 'the end of the outage is logged');
  const lines = actor.logs.map(({ message }) => message).join('\n');
  assert.deepEqual([outagesBegun(actor.logs).length, outagesEnded(actor.logs).length], [1, 1], lines);
}
