// Which channels the overview shows, and in which order.
import type { SummaryRow } from '../../../queue/types/overview';
import { isTrouble, STATES, statesOf } from '../parts/states';
import type { Route } from '../route';

export const FIGURES = [
  'waiting',
  'active',
  'delayed',
  'parked',
  'dead',
  'oldestWaitingMs',
  'perSecond',
  'clearsInMs',
] as const;

export type Figure = (typeof FIGURES)[number];
export type SortKey = 'state' | 'name' | Figure;

type Compare = (a: SummaryRow, b: SummaryRow) => number;

export function figureOf(row: SummaryRow, figure: Figure): number {
  return 'error' in row ? 0 : (row[figure] ?? 0);
}

/** The route's `sort` is a key, with a minus before it for the reverse of the key's usual order. */
export function sortOf({ sort = '' }: Route): { key: SortKey; reversed: boolean } {
  const key = (['name', ...FIGURES] as const).find((known) => known === sort.replace(/^-/, '')) ?? 'state';
  return { key, reversed: sort.startsWith('-') };
}

const rank = (row: SummaryRow) => STATES.indexOf(statesOf(row)[0]);
const byName: Compare = (a, b) => (a.name < b.name ? -1 : 1);

function comparing(key: SortKey): Compare {
  if (key === 'name') return byName;
  // Not by a figure within a state: that would shuffle the rows at every refresh.
  if (key === 'state') return (a, b) => rank(a) - rank(b);
  return (a, b) => figureOf(b, key) - figureOf(a, key);
}

export function arrange(rows: SummaryRow[], route: Route): SummaryRow[] {
  const { filter = '', state } = route;
  const needle = filter.toLowerCase();
  const isWanted = (row: SummaryRow) =>
    row.name.toLowerCase().includes(needle) &&
    (!state || statesOf(row).some((each) => (state === 'trouble' ? isTrouble(each) : each === state)));
  const { key, reversed } = sortOf(route);
  const compare = comparing(key);
  return rows.filter(isWanted).sort((a, b) => (reversed ? compare(b, a) : compare(a, b)) || byName(a, b));
}
