// What the page and the server say to each other, in the standalone dashboard and in the host alike.
// Times are milliseconds, by Redis's clock.
import type {
  ChannelSettings,
  GroupStats,
  MessageDetails,
  SettingsChange,
  WaitingMessage,
} from '../queue/types/channel';
import type { ChannelSummary, HistoryMinute, SummaryRow } from '../queue/types/overview';
import type { StoredSchedule } from '../queue/types/schedule';
import type {
  ChannelStats,
  DeadError,
  DeadLetter,
  DelayedMessage,
  Enqueued,
  LoggedChange,
  PendingMessage,
  ReplayResult,
} from '../queue/types/adapter';

export type ChannelOverview = { name: string; stats: ChannelStats } | { name: string; error: string };

export interface Overview {
  latencyMs: number | null;
  /** Set when Redis answers, but some of the adapter's work is failing. */
  warning: string | null;
  channels: ChannelOverview[];
}

export type { SummaryRow };

/** One step of bounded work. So it can be empty, and still have a `next`. */
export interface Listing<Item> {
  items: Item[];
  /** The `after` of the next step; null at the end. */
  next: string | null;
  /** How many this step has looked at. */
  scanned: number;
}

/** A message with its content as the stored text, cut short when `truncated`. */
export type Shown<Item> = Omit<Item, 'content'> & { payload: string };

/** `payload`, `options`, `progress` and `result` are the whole stored texts. */
export type ShownMessage = Omit<MessageDetails, 'content' | 'options' | 'progress' | 'result'> & {
  payload?: string;
  options?: string;
  progress?: string;
  result?: string;
};

export type Place = 'waiting' | 'active' | 'delayed' | 'dead';

export interface StepParams {
  channel: string;
  after?: string;
}

export interface ListParams extends StepParams {
  search?: string;
}

/** `error` is one of `deadErrors`. Neither may be empty. */
export interface Narrowing {
  search?: string;
  error?: string;
}

/**
 * "All" has to be said, so that a request that lost its ids cannot empty a channel. With the `mark` of `choose`, and
 * the same narrowing, only the messages that were counted are changed.
 */
export type Selection = { channel: string } & (
  { ids: string[] } | ({ all: true; mark?: string } & Narrowing)
);

/** One step of `choose`. Send `mark` back with `after: next`, and add the counts up. */
export interface Choice {
  mark: string;
  count: number;
  scanned: number;
  next: string | null;
}

interface Scope {
  channel: string;
  group?: string;
}

export interface Actions {
  /** Naming the channels spares Redis the search for them. */
  overview: { params: { channels?: string[] }; result: Overview };
  /** `scan` also finds the original adapter's channels, which is slow in a large database. */
  channels: { params: { scan?: boolean }; result: { names: string[] } };
  /** For at most 500 channels. */
  summaries: { params: { channels: string[] }; result: { rows: SummaryRow[] } };
  /** When Redis does not serve, it fails with the cause. */
  health: { params: object; result: { now: number; latencyMs: number; warning: string | null } };
  stats: {
    params: { channel: string };
    result: ChannelStats & { summary: ChannelSummary; sight: 'all' | 'counts' };
  };
  history: { params: { channel: string }; result: HistoryMinute[] };

  waiting: { params: ListParams; result: Listing<Shown<WaitingMessage>> };
  pending: { params: ListParams; result: Listing<Shown<PendingMessage>> };
  delayed: { params: ListParams; result: Listing<Shown<DelayedMessage>> };
  deadLetters: { params: ListParams & Narrowing; result: Listing<Shown<DeadLetter>> };
  /** The steps are to be added up by `error`. */
  deadErrors: { params: StepParams; result: Listing<DeadError> };
  /** `id` is a `messageId`; with `place`, it is the `id` in that list. */
  message: { params: { channel: string; id: string; place?: Place }; result: ShownMessage | null };
  /** Of the groups that a step looks at: the longest backlogs, and those that are stopped. The steps are to be merged. */
  groups: { params: ListParams; result: Listing<GroupStats> };
  settings: { params: Scope; result: ChannelSettings };
  /** By id within a step. */
  schedules: { params: StepParams; result: Listing<StoredSchedule> };
  /** Newest first. */
  changes: { params: { channel: string }; result: LoggedChange[] };

  choose: { params: StepParams & Narrowing & { place: 'dead' | 'delayed'; mark?: string }; result: Choice };
  requeue: { params: { channel: string; ids: string[] }; result: number };
  runDelayed: { params: Selection; result: number };
  removeDelayed: { params: Selection; result: number };
  replay: { params: Selection; result: ReplayResult };
  purge: { params: Selection; result: number };
  cancel: {
    params: { channel: string; id: string };
    result: 'removed' | 'signalled' | 'finished' | 'unknown';
  };
  pause: { params: Scope; result: null };
  resume: { params: Scope; result: null };
  /** Null removes a setting. */
  configure: { params: Scope & { settings: SettingsChange<ChannelSettings> }; result: ChannelSettings };
  runSchedule: { params: { channel: string; id: string }; result: Enqueued };
}

export type Action = keyof Actions;

export type DashboardRequest = { [Name in Action]: { action: Name } & Actions[Name]['params'] }[Action];

/** `switchedOff` is no failure: the host uses another queue. */
export type DashboardReply =
  { result: unknown } | { error: { code: string; message: string; switchedOff?: true } };
