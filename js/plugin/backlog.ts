// The memory queue saves its waiting messages to a file when it closes. They are published at the next start.
import { readFile, rename, rm, writeFile } from 'node:fs/promises';
import { randomUUID } from 'node:crypto';
import type { Logger, QueueOptions } from '../queue/types/adapter';
import type { HostAdapter } from './host';

interface SavedMessage {
  id: string;
  content?: unknown;
  options?: QueueOptions;
}

type Backlog = Record<string, SavedMessage[]>;

// Processes that share the storage folder all read the file, and one may die before it has removed it.
const DEDUPE_TTL_MS = 24 * 60 * 60 * 1000;

/** Never rejects: what could not be imported stays in the file, and is logged. */
export async function importBacklog(queue: HostAdapter, file: string, log: Required<Logger>) {
  try {
    const backlog = parseBacklog(await readFile(file, 'utf8'));
    const { imported, refused, firstError } = await publishAll(queue, backlog);
    log.info(`redis queue imported ${imported} messages from ${file}`);
    if (refused.size === 0) return await rm(file, { force: true });
    await replaceFile(file, JSON.stringify(Object.fromEntries(refused)));
    throw firstError;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return;
    log.error(`redis queue left messages in ${file}, and tries again at the next start: ${message}`);
  }
}

function parseBacklog(text: string): Backlog {
  const backlog: unknown = JSON.parse(text);
  const isList = (list: unknown) => Array.isArray(list) && list.every((item) => typeof item?.id === 'string');
  if (typeof backlog !== 'object' || backlog === null || !Object.values(backlog).every(isList)) {
    throw new TypeError('expected { channel: [{ id, content, options }] }');
  }
  return backlog as Backlog;
}

async function publishAll(queue: HostAdapter, backlog: Backlog) {
  const refused = new Map<string, SavedMessage[]>();
  let imported = 0;
  let firstError: unknown;
  for (const [channel, messages] of Object.entries(backlog)) {
    const outcomes = await Promise.allSettled(
      messages.map(({ id, content = null, options }) =>
        queue.publish(channel, content, { ...options, dedupe: { key: `memory:${id}`, ttl: DEDUPE_TTL_MS } }),
      ),
    );
    const left = messages.filter((_, index) => outcomes[index].status === 'rejected');
    if (left.length > 0) refused.set(channel, left);
    imported += messages.length - left.length;
    firstError ??= outcomes.find((outcome) => outcome.status === 'rejected')?.reason;
  }
  return { imported, refused, firstError };
}

async function replaceFile(file: string, text: string) {
  const draft = `${file}.${randomUUID()}`;
  await writeFile(draft, text);
  await rename(draft, file);
}
