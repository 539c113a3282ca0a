import { useMemo } from 'preact/hooks';
import type { Slice } from '../../protocol';
import type { Call } from '../reading/client';
import { useScan } from '../reading/use-scan';
import { Pager, usePages } from './pager';
import { Unread } from './problem';
import { ScanStatus } from './scan-status';
import { Table } from './table';
import type { TableProps } from './table';

const PAGE_SIZE = 25;

interface Props<Item> extends Omit<TableProps<Item>, 'items' | 'empty'> {
  /** What is searched for, if anything. */
  search?: string;
  read(call: Call, after: string | undefined): Promise<Slice<Item>>;
  /** For an item that comes in more than one slice. By default the later one counts. */
  combine?(earlier: Item, later: Item): Item;
  compare(a: Item, b: Item): number;
  /** Keeps no more than the first so many, for a list that can be as long as the channel. */
  most?: number;
  /** How many the slices will look at, when that is known. */
  total?: number;
  caption: string;
  empty: string;
}

/** A list whose order is known only when all its slices have been read. */
export function MergedList<Item>({
  search,
  read,
  combine,
  compare,
  most,
  total,
  caption,
  empty,
  ...table
}: Props<Item>) {
  const { keyOf } = table;
  const byKey = (items: Item[]) => new Map(items.map((item) => [keyOf(item), item]));

  function merge(items: Item[], more: Item[]): Item[] {
    const merged = byKey(items);
    for (const item of more) {
      const earlier = merged.get(keyOf(item));
      merged.set(keyOf(item), earlier && combine ? combine(earlier, item) : item);
    }
    return [...merged.values()].sort(compare).slice(0, most);
  }

  const scan = useScan<Item>([search], { read, merge, isEnough: () => false });
  const { found, problem } = scan;
  const all = useMemo(() => byKey(found?.items ?? []), [found?.items]);
  const { items, skipped, ...turns } = usePages(found?.items ?? [], PAGE_SIZE);
  const isLong = found !== undefined && (found.slices > 1 || found.progress !== undefined);
  return (
    <>
      <div class="caption">
        {isLong ? <ScanStatus scan={scan} total={total} /> : <div>{caption}</div>}
        <Pager {...turns} />
      </div>
      <Table
        key={JSON.stringify([search, skipped])}
        {...table}
        items={items}
        find={(key) => all.get(key)}
        empty={found?.endedAt ? <p class="placeholder">{empty}</p> : <Unread problem={problem} />}
      />
    </>
  );
}
