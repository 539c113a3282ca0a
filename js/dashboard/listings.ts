// The actions that show messages. Payloads stay the stored text: parsing would change a large number's digits.
import { CALL } from '../queue/adapter';
import type { RedisQueueAdapter } from '../queue/adapter';
import type { DeadLetter } from '../queue/types/adapter';
import type { Handlers, Params } from './params';
import type { Listing, Place, Shown, ShownMessage } from './protocol';

const PAGE_SIZE = 25;
const GROUPS_PER_STEP = 100;
const MAX_CONTENT_BYTES = 8192;
const MAX_ERROR_LENGTH = 8192;

export const listingHandlers = {
  waiting: (queue, params) => list(queue, params, 'waiting'),
  pending: (queue, params) => list(queue, params, 'active'),
  delayed: (queue, params) => list(queue, params, 'delayed'),

  async deadLetters(queue, params) {
    const listing = await list<DeadLetter>(queue, params, 'dead');
    for (const letter of listing.items) {
      if (letter.error.length > MAX_ERROR_LENGTH)
        letter.error = `${letter.error.slice(0, MAX_ERROR_LENGTH)}…`;
    }
    return listing;
  },

  deadErrors: (queue, params) => queue[CALL]({ type: 'deadErrorsStep', ...params.step() }),
  schedules: (queue, params) => queue[CALL]({ type: 'schedulesStep', ...params.step() }),
  settings: (queue, params) => queue[CALL]({ type: 'settings', ...params.scope() }),
  changes: (queue, params) => queue[CALL]({ type: 'changes', channel: params.channel() }),

  groups(queue, params) {
    const { channel, after } = params.step();
    const page = { after, search: params.text('search')?.trim() || undefined, limit: GROUPS_PER_STEP };
    return queue[CALL]({ type: 'groupsStep', channel, page });
  },

  async message(queue, params) {
    const found = await queue[CALL]<(ShownMessage & { content?: string }) | null>({
      type: 'message',
      ...params.one(),
      place: params.place(),
    });
    if (!found) return null;
    const { content, ...message } = found;
    return { ...message, payload: content };
  },
} satisfies Partial<Handlers>;

async function list<Item>(
  queue: RedisQueueAdapter,
  params: Params,
  place: Place,
): Promise<Listing<Shown<Item>>> {
  const { channel, after } = params.step();
  const { search, error } = params.narrowing() ?? {};
  // An empty search box shows the whole list.
  const page = {
    after,
    search: search || undefined,
    error,
    limit: PAGE_SIZE,
    maxContentBytes: MAX_CONTENT_BYTES,
  };
  const step = await queue[CALL]<Listing<Item & { content?: string }>>({
    type: 'list',
    channel,
    place,
    page,
    isSlice: true,
  });
  return {
    ...step,
    items: step.items.map(({ content = 'null', ...item }) => ({ ...item, payload: content })),
  };
}
