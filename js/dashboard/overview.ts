// The actions that give figures, and no message. They need no more than the sight of a channel's counts.
import { CALL } from '../queue/adapter';
import type { RedisQueueAdapter } from '../queue/adapter';
import { QueueError } from '../queue/errors';
import { invalid } from './params';
import type { Params } from './params';
import type { Actions } from './protocol';

type Name = 'channels' | 'summaries' | 'health' | 'stats' | 'history';

const MAX_SUMMARIES = 500;

export const overviewHandlers: {
  [Each in Name]: (queue: RedisQueueAdapter, params: Params) => Promise<Actions[Each]['result']>;
} = {
  async channels(queue, params) {
    const type = params.flag('scan') ? 'channels' : 'registeredChannels';
    return { names: visible(await queue[CALL]<string[]>({ type }), params) };
  },

  async summaries(queue, params) {
    const names = params.texts('channels');
    if (!names || names.length > MAX_SUMMARIES)
      throw invalid(`channels must have up to ${MAX_SUMMARIES} names`);
    return { rows: await queue.overview(visible(names, params)) };
  },

  health: (queue) => queue[CALL]({ type: 'service' }),

  async stats(queue, params) {
    const channel = params.channel('counts');
    const [stats, [summary]] = await Promise.all([queue.stats(channel), queue.overview([channel])]);
    if (!summary || 'error' in summary) throw new QueueError('UNAVAILABLE', summary?.error ?? 'no summary');
    return { ...stats, summary, sight: params.sight(channel) === 'all' ? 'all' : 'counts' };
  },

  history: (queue, params) => queue.history(params.channel('counts')),
};

function visible(names: string[], params: Params): string[] {
  return names.filter((name) => params.sight(name) !== 'none');
}
