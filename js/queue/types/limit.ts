// The public types of a limit that several channels share.
import type { Rest } from './adapter';
import type { Rate, SettingsChange } from './channel';

export interface LimitSettings {
  /** Starts over all its channels and all instances, retries included. */
  rate?: Rate | undefined;
}

export interface LimitStats {
  /** How many messages may start now. */
  allowed: number;
  /** When the next may, in milliseconds since 1970 by Redis's clock. */
  nextAt: number;
  /** After a `RetryLater` with `scope: 'limit'`. */
  rest?: Rest;
  /** The channels that have a message and a free slot, and wait for it. */
  waitingChannels: string[];
}

/** A rate for all the channels that have its name as their setting `limit`. */
export interface Limit {
  readonly name: string;
  /** Changes the stored settings, and gives them. `{ rate: null }` removes a limit that no channel names. */
  configure(settings: SettingsChange<LimitSettings>): Promise<LimitSettings>;
  /** The stored settings. */
  settings(): Promise<LimitSettings>;
  /** This and `resume` reject with `NOT_FOUND` if the limit is not configured. */
  stats(): Promise<LimitStats>;
  /** Ends its rest, and that of the channels whose handlers asked for it. */
  resume(): Promise<void>;
}
