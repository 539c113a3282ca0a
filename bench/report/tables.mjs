import { labelOf } from '../contenders/index.mjs';
import { mb, ms, us, withSpread } from './format.mjs';

/** @import { Case, Target } from '../types.js' */
/** @import { Figures, Results } from '../harness/results.mjs' */
/** @typedef {Record<string, (figures: Figures) => string>} Columns */

/**
 * Empty when there are no rows.
 *
 * @param {string[]} headings
 * @param {string[][]} rows
 * @param {number} textColumns The columns after these hold figures, and are aligned right.
 */
export function table(headings, rows, textColumns = 1) {
  if (rows.length === 0) return '';
  const rule = headings.map((_, index) => (index < textColumns ? '---' : '--:'));
  return [headings, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/**
 * A row for each case and contender.
 *
 * @param {Results} results
 * @param {Case[]} cases
 * @param {Columns} columns
 */
export function caseTable(results, cases, columns) {
  const rows = cases.flatMap(({ name, title }) =>
    results.contenders(name).map((contender, index) => {
      const cells = Object.values(columns).map((cell) => cell(results.of(name, contender)));
      return [index === 0 ? title : '', labelOf(contender), ...cells];
    }),
  );
  return table(['Work', 'Queue', ...Object.keys(columns)], rows, 2);
}

/** @type {Columns} */
export const THROUGHPUT = {
  'Messages a second': (figures) => withSpread(figures, 'rate'),
  'Node CPU': (figures) => us(figures.median('nodeCpuUs')),
  'Redis CPU': (figures) => us(figures.median('redisCpuUs')),
  'Peak memory': (figures) => mb(figures.max('peakMb')),
  'Loop delay p99': (figures) => ms(figures.median('loopP99Ms')),
};

/** @param {Target[]} targets */
export function targetTable(targets) {
  const rows = targets
    .filter(({ value }) => !Number.isNaN(value))
    .map(({ title, value, format, atLeast, atMost = Infinity }) => [
      title,
      atLeast === undefined ? `≤ ${format(atMost)}` : `≥ ${format(atLeast)}`,
      format(value),
      value >= (atLeast ?? -Infinity) && value <= atMost ? 'met' : '**missed**',
    ]);
  return table(['Target', 'Bound', 'Measured', 'Result'], rows);
}
