// What the page and the server say to each other, in the standalone dashboard and in the host alike.
import type { ChannelStats, DeadLetter, DelayedMessage, PendingMessage, ReplayResult } from '../types';

export type ChannelOverview = { name: string; stats: ChannelStats } | { name: string; error: string };

export interface Overview {
  latencyMs: number | null;
  /** Set when Redis answers, but some of the adapter's work is failing. */
  warning: string | null;
  channels: ChannelOverview[];
}

export interface Listing<Item> {
  items: Item[];
  /** The `after` of the next page; null at the end. */
  next: string | null;
}

/** A message with its content as text, cut short when `truncated`. */
export type Shown<Item> = Omit<Item, 'content'> & { payload: string };

export interface ListParams {
  channel: string;
  after?: string;
}

/** "All" has to be said, so that a request that lost its ids cannot empty a channel. */
export type Selection = { channel: string } & ({ ids: string[] } | { all: true });

export interface Actions {
  /** Naming the channels spares Redis the search for them. */
  overview: { params: { channels?: string[] }; result: Overview };
  pending: { params: ListParams; result: Listing<PendingMessage> };
  delayed: { params: ListParams; result: Listing<Shown<DelayedMessage>> };
  /** A search does bounded work: its page can be empty and still have a `next`. */
  deadLetters: { params: ListParams & { search?: string }; result: Listing<Shown<DeadLetter>> };
  requeue: { params: { channel: string; ids: string[] }; result: number };
  runDelayed: { params: Selection; result: number };
  removeDelayed: { params: Selection; result: number };
  replay: { params: Selection; result: ReplayResult };
  purge: { params: Selection; result: number };
  pause: { params: { channel: string }; result: null };
  resume: { params: { channel: string }; result: null };
}

export type Action = keyof Actions;

export type DashboardRequest = { [Name in Action]: { action: Name } & Actions[Name]['params'] }[Action];

export type DashboardReply = { result: unknown } | { error: { code: string; message: string } };
