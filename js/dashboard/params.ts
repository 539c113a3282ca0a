import type { RedisQueueAdapter } from '../queue/adapter';
import type { GroupOption } from '../queue/types/channel';
import { QueueError } from '../queue/errors';
import type { Action, Actions, Narrowing, Place } from './protocol';

export type Handlers = {
  [Name in Action]: (queue: RedisQueueAdapter, params: Params) => Promise<Actions[Name]['result']>;
};

/** How much of a channel the asker may see. Changing it takes `all`. */
export type Sight = 'all' | 'counts' | 'none';

export interface Asker {
  /** Who it is, for the log of changes. */
  by: string;
  /** Every channel is theirs, without it. */
  sight?: (channel: string) => Sight;
}

const PLACES: Place[] = ['waiting', 'active', 'delayed', 'dead'];

const REFUSALS = {
  counts: "other apps share this channel, so only the main app's dashboard reads and changes its messages",
  none: 'this channel is not yours to see',
};

/** Checked access to the fields of a request, which may hold any JSON. */
export class Params {
  readonly #fields: Record<string, unknown>;
  readonly sight: (channel: string) => Sight;
  readonly by: string;

  constructor(request: unknown, { by, sight = () => 'all' }: Asker) {
    if (typeof request !== 'object' || request === null) throw invalid('the request must be a JSON object');
    this.#fields = request as Record<string, unknown>;
    this.sight = sight;
    this.by = by.toWellFormed();
  }

  text(name: string): string | undefined {
    const value = this.#fields[name];
    if (value === undefined || (typeof value === 'string' && value.isWellFormed())) return value;
    throw invalid(`${name} must be a string of whole characters`);
  }

  texts(name: string): string[] | undefined {
    const value = this.#fields[name];
    if (value === undefined) return undefined;
    if (Array.isArray(value) && value.every((item) => typeof item === 'string')) return value;
    throw invalid(`${name} must be an array of strings`);
  }

  flag(name: string): boolean {
    return this.#fields[name] === true;
  }

  channel(needs: Sight = 'all'): string {
    const channel = this.text('channel');
    if (!channel) throw invalid('channel is required');
    const sight = this.sight(channel);
    if (sight !== 'all' && sight !== needs) throw new QueueError('PERMISSION_DENIED', REFUSALS[sight]);
    return channel;
  }

  ids(): string[] {
    const ids = this.texts('ids');
    if (!ids?.length) throw invalid('ids must name at least one message');
    return ids;
  }

  object(name: string): object {
    const value = this.#fields[name];
    if (typeof value === 'object' && value !== null) return value;
    throw invalid(`${name} must be an object`);
  }

  place(): Place | undefined {
    const given = this.text('place');
    const place = PLACES.find((each) => each === given);
    if (place !== given) throw invalid(`place must be one of ${PLACES.join(', ')}`);
    return place;
  }

  step(): { channel: string; after: string | undefined } {
    return { channel: this.channel(), after: this.text('after') };
  }

  /** A message or a schedule. */
  one(): { channel: string; id: string } {
    const [channel, id] = [this.channel(), this.text('id')];
    if (!id) throw invalid('id is required');
    return { channel, id };
  }

  scope(): { channel: string; scope: GroupOption | undefined } {
    const [channel, group] = [this.channel(), this.text('group')];
    return { channel, scope: group === undefined ? undefined : { group } };
  }

  /** What is pasted into a search box often has a space at its end. */
  narrowing(): Narrowing | undefined {
    const [search, error] = [this.text('search')?.trim(), this.text('error')];
    return search === undefined && error === undefined ? undefined : { search, error };
  }

  /** Without `ids` it is all that the filter and the mark leave. */
  selection(): {
    channel: string;
    ids: string[] | undefined;
    filter: Narrowing | undefined;
    mark: string | undefined;
  } {
    const [channel, filter, mark] = [this.channel(), this.narrowing(), this.text('mark')];
    const ids = this.flag('all') ? undefined : this.ids();
    if (ids ? (filter ?? mark) !== undefined : this.#fields.ids !== undefined) {
      throw invalid('give either ids or all, not both; only all takes a search, error or mark');
    }
    return { channel, ids, filter, mark };
  }
}

export function invalid(message: string): QueueError {
  return new QueueError('INVALID_ARGUMENT', message);
}
