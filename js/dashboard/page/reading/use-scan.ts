import { useRef, useState } from 'preact/hooks';
import type { Slice } from '../../protocol';
import { usePage } from '../context';
import type { Call, Failure } from './client';
import { POLL_MS, usePoll } from './use-poll';

/** A long scan keeps Redis busy for at most a quarter of the time. */
const REST_FACTOR = 3;

interface ScanSpec<Item> {
  read(call: Call, after: string | undefined): Promise<Slice<Item>>;
  after?: string;
  isEnough(items: Item[]): boolean;
  merge?(items: Item[], more: Item[]): Item[];
}

interface Found<Item> {
  items: Item[];
  next: string | null;
  /** When the scan that found the items ended. The first scan has none while it runs. */
  endedAt?: number;
  /** How many messages a scan that is under way has looked at. */
  progress?: number;
  slices: number;
}

export interface Scan<Item> {
  found?: Found<Item>;
  problem?: Failure;
  stopped: boolean;
  stop(): void;
  restart(): void;
}

/** Reads a list in as many bounded slices as it takes, and again after a rest. It can be stopped. */
export function useScan<Item>(subject: unknown[], spec: ScanSpec<Item>): Scan<Item> {
  const { revision, refresh } = usePage();
  // Another subject, or a change, starts a stopped scan again.
  const run = JSON.stringify([subject, revision]);
  const [stoppedRun, setStoppedRun] = useState<string>();
  const stopped = stoppedRun === run;
  const shown = useRef<Found<Item> | undefined>(undefined);

  async function load(call: Call, show: (partial: Found<Item>) => void): Promise<Found<Item>> {
    const { merge = (items: Item[], more: Item[]) => [...items, ...more] } = spec;
    let { after } = spec;
    let items: Item[] = [];
    let progress = 0;
    for (let slices = 1; ; slices++) {
      const { items: more, next, scanned } = await spec.read(call, after);
      items = merge(items, more);
      if (next === null || spec.isEnough(items)) return { items, next, slices, endedAt: Date.now() };
      after = next;
      progress += scanned;
      // Whole results stay until the next are whole.
      show({ ...(shown.current?.endedAt ? shown.current : { items, next, slices }), progress });
    }
  }

  const { value: found, problem } = usePoll(subject, load, {
    every: ({ slices }, tookMs) => Math.max(POLL_MS, slices > 1 ? tookMs * REST_FACTOR : 0),
    off: stopped,
  });
  shown.current = found;
  return { found, problem, stopped, stop: () => setStoppedRun(run), restart: refresh };
}
