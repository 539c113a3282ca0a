import { readFileSync, writeFileSync } from 'node:fs';
import { format } from 'prettier';

/**
 * Lines up the tables' columns, for a terminal as for the page.
 *
 * @param {string} markdown
 */
export const tidy = (markdown) => format(markdown, { parser: 'markdown' });

/**
 * Replaces what stands between a suite's two markers.
 *
 * @param {string} file
 * @param {string} suite
 * @param {string} markdown
 */
export function replaceSection(file, suite, markdown) {
  const page = readFileSync(file, 'utf8');
  const [opening, closing] = [`<!-- bench:${suite} -->`, `<!-- /bench:${suite} -->`];
  const [start, end] = [page.indexOf(opening), page.indexOf(closing)];
  if (start < 0 || end < start) throw new Error(`${file} lacks the markers ${opening} and ${closing}`);
  writeFileSync(file, `${page.slice(0, start)}${opening}\n\n${markdown}\n${page.slice(end)}`);
}
