// Answers the page. An action is a row of the table in src/admin/table.rs, or one of the few here that span channels.
import { OPERATE } from '../queue/adapter';
import type { RedisQueueAdapter } from '../queue/adapter';
import { QueueError } from '../queue/errors';
import type { Access } from '../queue/native/addon';
import { loadNative } from '../queue/native/load';
import type { Actions, DashboardReply } from './protocol';

/** How much of a channel the asker may see. Changing it takes `all`. */
export type Sight = 'all' | 'counts' | 'none';

export interface Asker {
  /** Who it is, for the log of changes. */
  by: string;
  sight(channel: string): Sight;
  isReadOnly?: boolean;
}

/** A request may hold any JSON. */
type Fields = Record<string, unknown>;

type OwnActions = {
  [Name in 'channels' | 'summaries' | 'health' | 'stats']: (
    queue: RedisQueueAdapter,
    fields: Fields,
    asker: Asker,
  ) => Promise<Actions[Name]['result']>;
};

const MAX_SUMMARIES = 500;

const OWN_ACTIONS: OwnActions = {
  async channels(queue, { scan }, { sight }) {
    const names = await queue[OPERATE]<string[]>({
      name: scan === true ? 'channels' : 'registeredChannels',
      arguments: {},
    });
    return { names: names.filter((name) => sight(name) !== 'none') };
  },

  async summaries(queue, { channels }, { sight }) {
    if (
      !Array.isArray(channels) ||
      channels.length > MAX_SUMMARIES ||
      channels.some((name) => typeof name !== 'string')
    ) {
      throw invalid(`channels must have up to ${MAX_SUMMARIES} names`);
    }
    return { rows: await queue.overview(channels.filter((name) => sight(name) !== 'none')) };
  },

  health: (queue) => queue[OPERATE]({ name: 'service', arguments: {} }),

  async stats(queue, fields, asker) {
    const channel = allowedChannel(fields.channel, 'counts', asker);
    const [stats, [summary]] = await Promise.all([queue.stats(channel), queue.overview([channel])]);
    if (!summary || 'error' in summary) throw new QueueError('UNAVAILABLE', summary?.error ?? 'no summary');
    return { ...stats, summary, sight: asker.sight(channel) === 'all' ? 'all' : 'counts' };
  },
};

/** Answers one request of the page, and never rejects. The caller has checked who is asking. */
export async function callDashboard(
  queue: RedisQueueAdapter,
  request: unknown,
  asker: Asker,
): Promise<DashboardReply> {
  try {
    if (typeof request !== 'object' || request === null) throw invalid('the request must be a JSON object');
    return { result: await answer(queue, request as Fields, asker) };
  } catch (error) {
    const code = error instanceof QueueError ? error.code : 'INTERNAL';
    return { error: { code, message: (error as Error).message } };
  }
}

function answer(queue: RedisQueueAdapter, { action, ...fields }: Fields, asker: Asker): Promise<unknown> {
  const own = Object.entries(OWN_ACTIONS).find(([name]) => name === action);
  if (own) return own[1](queue, fields, asker);

  const rows = loadNative()
    .operations()
    .filter(({ offered }) => offered === 'dashboard' || offered === 'both');
  const row = rows.find(({ name }) => name === action);
  if (!row)
    throw invalid(
      `action must be one of ${[...Object.keys(OWN_ACTIONS), ...rows.map(({ name }) => name)].join(', ')}`,
    );
  const { channel, ...given } = fields;
  return queue[OPERATE]({
    name: row.name,
    channel: allowedChannel(channel, row.access, asker),
    arguments: given,
    by: asker.by.toWellFormed(),
  });
}

function allowedChannel(channel: unknown, access: Access, { sight, isReadOnly }: Asker): string {
  if (typeof channel !== 'string' || !channel) throw invalid('channel is required, as a string');
  if (sight(channel) === 'none') throw denied('this channel is not yours to see');
  if (sight(channel) === 'counts' && access !== 'counts') {
    throw denied(
      "other apps share this channel, so only the main app's dashboard reads and changes its messages",
    );
  }
  if (isReadOnly && access === 'changes') throw denied('this dashboard is read-only');
  return channel;
}

const invalid = (message: string): QueueError => new QueueError('INVALID_ARGUMENT', message);
const denied = (message: string): QueueError => new QueueError('PERMISSION_DENIED', message);
