import type { ChannelOverview } from '../protocol';

// A consumer that renews nothing counts as live for `foreignLease`, whether it runs a long job or has died.
const QUIET_MS = 60_000;

/** A word on whether the channel can move, and its colour. */
export function channelState(channel: ChannelOverview): { label: string; tone: string } {
  if ('error' in channel) return { label: 'unreadable', tone: 'red' };
  const { paused, consumers, waiting, active } = channel.stats;
  if (paused) return { label: 'paused', tone: 'amber' };
  const hasWork = waiting + active > 0;
  const living = consumers.filter(({ live }) => live);
  if (living.length === 0) return { label: 'no live consumer', tone: hasWork ? 'red' : 'grey' };
  if (!hasWork) return { label: 'idle', tone: 'green' };
  const allQuiet = living.every(({ lease, idleMs }) => lease === null && idleMs > QUIET_MS);
  return allQuiet ? { label: 'consumers are quiet', tone: 'amber' } : { label: 'working', tone: 'green' };
}
