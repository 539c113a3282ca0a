import { useRef } from 'preact/hooks';

/** While rows are frozen, new ones are added below them up to this many in all. */
const MOST_ROWS = 100;

export interface Row<Item> {
  key: string;
  item: Item;
  /** It has left the list, and only keeps its place. */
  gone: boolean;
}

export interface RowSource<Item> {
  items: Item[];
  keyOf(item: Item): string;
  /** The present value of a row that is no longer among `items`, if it still exists. */
  find?(key: string): Item | undefined;
}

/** Keeps every row in its place while the pointer, or the keyboard's focus, is on the element of `area`. */
export function useSteadyRows<Item>({ items, keyOf, find }: RowSource<Item>) {
  const area = useRef<HTMLDivElement>(null);
  const shown = useRef<Row<Item>[]>([]);
  const fresh = new Map(items.map((item) => [keyOf(item), item]));
  const order = [...fresh.keys()];

  const kept = area.current?.matches(':hover, :has(tbody :focus-visible)') ? shown.current : [];
  const rows = kept.map(({ key, item }) => {
    const present = fresh.get(key) ?? find?.(key);
    fresh.delete(key);
    return { key, item: present ?? item, gone: present === undefined };
  });
  for (const [key, item] of fresh) {
    if (kept.length === 0 || rows.length < MOST_ROWS) rows.push({ key, item, gone: false });
  }
  shown.current = rows;
  return { area, rows, isFrozen: rows.some(({ key }, index) => key !== order[index]) };
}
