import type { ResultOf } from '../reading/client';

/** What each view of a channel is given. */
export interface ChannelProps {
  channel: string;
  stats: ResultOf<'stats'>;
}
