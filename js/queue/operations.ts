// What an operator can ask of one channel and do to it. Rust checks the arguments, the channel's name among them.
import type { Call } from './native/calls';
import type {
  ChannelSettings,
  GroupOption,
  GroupPage,
  GroupStats,
  Selection,
  SettingsChange,
  WaitingMessage,
} from './types/channel';
import type { Listing, Narrowing, Place } from '../dashboard/protocol';
import { QueueError } from './errors';
import { parsedOrRaw } from './values/json';
import type { HistoryMinute } from './types/overview';
import type {
  ChannelStats,
  ContentPage,
  DeadError,
  DeadLetter,
  DeadLetterFilter,
  DeadLetterPage,
  DelayedMessage,
  LoggedChange,
  PendingMessage,
  ReplayResult,
} from './types/adapter';

export class ChannelOperations<Message = unknown> {
  readonly name: string;
  readonly #call: Call;

  constructor(channel: string, call: Call) {
    this.name = channel;
    this.#call = call;
  }

  stats(): Promise<ChannelStats> {
    return this.#call({ type: 'stats', channel: this.name });
  }

  history(): Promise<HistoryMinute[]> {
    return this.#call({ type: 'history', channel: this.name });
  }

  configure(settings: SettingsChange<ChannelSettings>, scope?: GroupOption): Promise<ChannelSettings> {
    return this.#call({
      type: 'configure',
      channel: this.name,
      settings: settings as ChannelSettings,
      scope,
    });
  }

  settings(scope?: GroupOption): Promise<ChannelSettings> {
    return this.#call({ type: 'settings', channel: this.name, scope });
  }

  waiting(page?: ContentPage): Promise<WaitingMessage<Message>[]> {
    return this.#list('waiting', page);
  }

  groups(page?: GroupPage): Promise<GroupStats[]> {
    return this.#call({ type: 'groups', channel: this.name, page });
  }

  async clear(narrowing?: never): Promise<number> {
    if (narrowing !== undefined) {
      throw new QueueError(
        'INVALID_ARGUMENT',
        'clear takes no argument: it deletes all that is waiting or delayed',
      );
    }
    return this.#call({ type: 'clear', channel: this.name });
  }

  pending(page?: ContentPage): Promise<PendingMessage<Message>[]> {
    return this.#list('active', page);
  }

  async requeue(ids: Selection): Promise<number> {
    return this.#call({ type: 'requeue', channel: this.name, ids: listed(ids) });
  }

  deadLetters(page?: DeadLetterPage): Promise<DeadLetter<Message>[]> {
    return this.#list('dead', page);
  }

  deadErrors(): Promise<DeadError[]> {
    return this.#call({ type: 'deadErrors', channel: this.name });
  }

  changes(): Promise<LoggedChange[]> {
    return this.#call({ type: 'changes', channel: this.name });
  }

  async replay(ids: Selection | DeadLetterFilter): Promise<ReplayResult> {
    return this.#call({ type: 'replay', channel: this.name, ...chosen(ids) });
  }

  async purge(ids: Selection | DeadLetterFilter): Promise<number> {
    return this.#call({ type: 'purge', channel: this.name, ...chosen(ids) });
  }

  delayed(page?: ContentPage): Promise<DelayedMessage<Message>[]> {
    return this.#list('delayed', page);
  }

  async runDelayed(ids: Selection | { search: string }): Promise<number> {
    return this.#call({ type: 'runDelayed', channel: this.name, ...chosen(ids) });
  }

  async removeDelayed(ids: Selection | { search: string }): Promise<number> {
    return this.#call({ type: 'removeDelayed', channel: this.name, ...chosen(ids) });
  }

  async pause(scope?: GroupOption): Promise<void> {
    await this.#call({ type: 'pause', channel: this.name, scope });
  }

  async resume(scope?: GroupOption): Promise<void> {
    await this.#call({ type: 'resume', channel: this.name, scope });
  }

  async #list<Item extends { content?: unknown; truncated?: true }>(
    place: Place,
    page?: ContentPage,
  ): Promise<Item[]> {
    const { items } = await this.#call<Listing<Item>>({ type: 'list', channel: this.name, place, page });
    return items.map((item) =>
      item.truncated || (place === 'active' && !('content' in item))
        ? item
        : { ...item, content: parsedOrRaw(item.content as string | undefined) },
    );
  }
}

function chosen(ids: Selection | Narrowing): { ids: string[] | undefined; filter: Narrowing | undefined } {
  const isFilter = ['search', 'error'].some((key) => Object.hasOwn(Object(ids), key));
  return isFilter
    ? { ids: undefined, filter: ids as Narrowing }
    : { ids: listed(ids as Selection), filter: undefined };
}

/** Undefined for all. A list that is missing by mistake must not mean that. */
function listed(ids: Selection): string[] | undefined {
  if (Array.isArray(ids)) return ids;
  const isAll =
    typeof ids === 'object' &&
    (ids as { all?: unknown } | null)?.all === true &&
    Object.keys(ids).length === 1;
  if (isAll) return undefined;
  throw new QueueError(
    'INVALID_ARGUMENT',
    'ids must be an array of strings, or { all: true } for every message',
  );
}
