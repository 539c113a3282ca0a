// Reads and checks Prometheus text.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { findTool } from './tools.mjs';

export const PROMTOOL = findTool('PROMTOOL', ['promtool']);

/** Runs Prometheus's own checker, and fails with what it says. */
export function promtool(args, input) {
  const result = spawnSync(PROMTOOL.path, args, { input, encoding: 'utf8' });
  assert.ifError(result.error);
  assert.equal(result.status, 0, result.stdout + result.stderr);
  return result.stdout;
}

export function checkMetrics(t, text) {
  if (PROMTOOL.skip) t.diagnostic(`The format was not checked. ${PROMTOOL.skip}`);
  else promtool(['check', 'metrics'], text);
}

/** Prometheus text as `{ 'waiting{channel="mail"}': 3 }`, without the names' common prefix. */
export function seriesOf(text) {
  const lines = text.matchAll(/^digiforce_queue_(.+) (\S+)$/gm);
  return Object.fromEntries([...lines].map(([, series, value]) => [series, Number(value)]));
}

export function familiesOf(text) {
  return [...text.matchAll(/^# TYPE (\S+)/gm)].map(([, name]) => name).sort();
}

export function assertSeries(text, expected) {
  const series = seriesOf(text);
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, series[name]])), expected);
}
