// The public types of the overview and the history.

/** A channel has one or more, worst first. All but `busy` and `idle` are trouble. */
export type ChannelState =
  /** A consumer's event loop does not turn. */
  | 'blocked'
  /** A handler still runs after its timeout or abort. */
  | 'hung'
  /** Messages wait, or are active, and no consumer is live. */
  | 'unserved'
  /** Delayed messages or schedules are past their time, and nothing moves them. */
  | 'overdue'
  /** It is at `maxLen`. */
  | 'full'
  /** Dead letters hold groups. */
  | 'heldGroups'
  /** The oldest waiting message is older than the alert threshold. */
  | 'behind'
  /** It has dead letters. */
  | 'dead'
  | 'paused'
  /** It has work or has just done some, and keeps up. */
  | 'busy'
  | 'idle';

export interface ChannelSummary {
  name: string;
  states: ChannelState[];
  waiting: number;
  active: number;
  delayed: number;
  parked: number;
  dead: number;
  /** The live ones. */
  consumers: number;
  oldestWaitingMs: number;
  /** Attempts that have ended lately. */
  perSecond: number;
  /** Null when there is no backlog, or it does not shrink. */
  clearsInMs: number | null;
}

/** With `error`, the channel can not be read: its key has a wrong type, or its shard is down. */
export type SummaryRow = ChannelSummary | { name: string; error: string };

/** A minute that had work. */
export interface HistoryMinute {
  /** Its start: milliseconds since 1970, by Redis's clock. */
  at: number;
  done: number;
  failed: number;
  /** The mean, as is `runMs`. */
  waitMs: number;
  runMs: number;
}
