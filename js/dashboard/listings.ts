import type { RedisQueueAdapter } from '../adapter';
import type { ContentPage, DeadLetter, DelayedMessage } from '../types';
import type { Listing, Shown } from './protocol';

const PAGE_SIZE = 25;
const SEARCH_STRIDE = 1000;
const MAX_CONTENT_BYTES = 8192;
const MAX_ERROR_LENGTH = 8192;

/** Reads one item more than a page, to know whether another follows. */
export async function readPage<Item extends { id: string }>(
  read: (page: { after?: string; limit: number }) => Promise<Item[]>,
  after: string | undefined,
): Promise<Listing<Item>> {
  return firstPage(await read({ after, limit: PAGE_SIZE + 1 }));
}

export function listDelayed(queue: RedisQueueAdapter, channel: string, after: string | undefined) {
  const read = async (page: ContentPage) =>
    (await queue.delayed(channel, { ...page, maxContentBytes: MAX_CONTENT_BYTES })).map(showDelayed);
  return readPage(read, after);
}

export async function listDeadLetters(
  queue: RedisQueueAdapter,
  channel: string,
  after: string | undefined,
  search: string | undefined,
): Promise<Listing<Shown<DeadLetter>>> {
  const read = async (page: ContentPage) =>
    (await queue.deadLetters(channel, { ...page, maxContentBytes: MAX_CONTENT_BYTES })).map(showDeadLetter);
  if (!search) return readPage(read, after);

  const scanned = await read({ after, limit: SEARCH_STRIDE });
  const needle = search.toLowerCase();
  const { items, next } = firstPage(scanned.filter((letter) => mentions(letter, needle)));
  if (next !== null) return { items, next };
  const last = scanned.at(-1)?.id;
  const more = last !== undefined && (await read({ after: last, limit: 1 })).length > 0;
  return { items, next: more ? last : null };
}

function firstPage<Item extends { id: string }>(found: Item[]): Listing<Item> {
  const items = found.slice(0, PAGE_SIZE);
  return { items, next: found.length > PAGE_SIZE ? (items.at(-1)?.id ?? null) : null };
}

function mentions({ id, messageId, reason, error, payload }: Shown<DeadLetter>, needle: string): boolean {
  return [id, messageId, reason, error, payload].some((text) => text.toLowerCase().includes(needle));
}

function showDelayed({ content, ...message }: DelayedMessage): Shown<DelayedMessage> {
  return { ...message, payload: payloadText(content, message.truncated === true) };
}

function showDeadLetter({ content, error, ...letter }: DeadLetter): Shown<DeadLetter> {
  return {
    ...letter,
    error: error.length > MAX_ERROR_LENGTH ? `${error.slice(0, MAX_ERROR_LENGTH)}…` : error,
    payload: payloadText(content, letter.truncated === true || letter.reason === 'malformed'),
  };
}

function payloadText(content: unknown, mayBeRaw: boolean): string {
  if (mayBeRaw && typeof content === 'string') return content;
  try {
    return JSON.stringify(content);
  } catch {
    // JSON.parse accepts deeper nesting than JSON.stringify has stack for.
    return '(nested too deeply to show)';
  }
}
