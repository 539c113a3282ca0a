import type { ChannelOverview } from '../protocol';

/** A word on whether the channel can move, and its colour. */
export function channelState(channel: ChannelOverview): { label: string; tone: string } {
  if ('error' in channel) return { label: 'unreadable', tone: 'red' };
  const { paused, consumers, waiting, active } = channel.stats;
  if (paused) return { label: 'paused', tone: 'amber' };
  const hasWork = waiting + active > 0;
  if (!consumers.some(({ live }) => live))
    return { label: 'no live consumer', tone: hasWork ? 'red' : 'grey' };
  return { label: hasWork ? 'working' : 'idle', tone: 'green' };
}
