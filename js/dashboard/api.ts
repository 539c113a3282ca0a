import type { RedisQueueAdapter } from '../queue/adapter';
import { QueueError } from '../queue/errors';
import { changeHandlers } from './changes';
import { listingHandlers } from './listings';
import { overviewHandlers } from './overview';
import { invalid, Params } from './params';
import type { Asker, Handlers } from './params';
import type { Action, ChannelOverview, DashboardReply, Overview } from './protocol';

// The adapter's own work shares the connection, and must not wait behind thousands of channels.
const STATS_AT_ONCE = 32;

const handlers: Handlers = { overview, ...overviewHandlers, ...listingHandlers, ...changeHandlers };

/** Answers one request of the page, and never rejects. The caller has checked who is asking. */
export async function callDashboard(
  queue: RedisQueueAdapter,
  request: unknown,
  asker: Asker,
): Promise<DashboardReply> {
  try {
    const params = new Params(request, asker);
    const action = params.text('action') ?? '';
    if (!Object.hasOwn(handlers, action)) {
      throw invalid(`action must be one of ${Object.keys(handlers).join(', ')}`);
    }
    return { result: await handlers[action as Action](queue, params) };
  } catch (error) {
    const code = error instanceof QueueError ? error.code : 'INTERNAL';
    return { error: { code, message: (error as Error).message } };
  }
}

async function overview(queue: RedisQueueAdapter, params: Params): Promise<Overview> {
  const { status, latencyMs, error } = await queue.health();
  if (status === 'down') throw new QueueError('UNAVAILABLE', error ?? 'Redis does not answer');

  // Names from before a fault may be on a shard that is down, and each would wait for it.
  const known = params.texts('channels');
  const all = status === 'ok' && known ? known : await queue.channels();
  const names = all.filter((name) => params.sight(name) !== 'none');
  const channels: ChannelOverview[] = [];
  while (names.length > 0) {
    const batch = names.splice(0, STATS_AT_ONCE);
    channels.push(...(await Promise.all(batch.map((name) => channelOverview(queue, name)))));
  }
  return { latencyMs, warning: error, channels };
}

async function channelOverview(queue: RedisQueueAdapter, name: string): Promise<ChannelOverview> {
  try {
    return { name, stats: await queue.stats(name) };
  } catch (error) {
    // One channel that is unreadable, or in a slot migration, must not hide the others.
    if (error instanceof QueueError) return { name, error: error.message };
    throw error;
  }
}
