// The typed channel: the same operations as the host's interface and more, with strict arguments.
import { types } from 'node:util';
import type { Adapter as NativeAdapter } from './native/addon';
import { callNative, settingsJson } from './native/calls';
import type { Ask, Operate } from './native/calls';
import { ChannelOperations } from './operations';
import type { BatchEvent } from './types/batches';
import type { Channel, ChannelEvent, ChannelOptions, ResultOptions } from './types/channel';
import type { Schema } from './types/schema';
import type { ChannelPublishOptions, PublishDefaults } from './types/publish';
import { QueueError } from './errors';
import { parsedOrRaw, toJson } from './values/json';
import type { Lifecycle } from './lifecycle';
import { checkChannel, encode, optionLists, sortTypedOptions } from './publish/options';
import type { SortedOptions } from './publish/options';
import type { Publishing } from './publish/publishing';
import type { Received } from './types/received';
import type { ScheduleDefinition } from './types/schedule';
import { destinations } from './steps/children';
import { checkAgainst, checkSchema } from './values/schema';
import { checkKeys } from './values/known-keys';
import type { Enqueued } from './types/adapter';

export interface ChannelParts {
  native: NativeAdapter;
  place: string;
  lifecycle: Lifecycle;
  publishing: Publishing;
  ask: Ask;
  operate: Operate;
}

export class TypedChannel<Message, Result, Parsed>
  extends ChannelOperations<Message, Result>
  implements Channel<Message, Result, Parsed>
{
  readonly #parts: ChannelParts;
  readonly #schema: Schema | undefined;
  readonly #defaults: PublishDefaults;
  readonly #withoutOptions: () => SortedOptions;
  /** By message: its last notification that is under way, which the next must not overtake. */
  readonly #notifying = new Map<string, Promise<unknown>>();

  constructor(name: string, options: ChannelOptions<Message, Parsed> | undefined, parts: ChannelParts) {
    super(name, parts.operate);
    checkChannel(name);
    checkKeys(options, optionLists().channelNames, "the channel's options");
    const { schema, ...defaults } = options ?? {};
    checkSchema(schema);
    callNative(() => parts.native.checkChannel(name, settingsJson(defaults)));
    this.#parts = parts;
    this.#schema = schema;
    this.#defaults = JSON.parse(JSON.stringify(defaults)) as PublishDefaults;
    const sorted = sortTypedOptions(undefined, this.#defaults);
    this.#withoutOptions = () => sorted;
    destinations.set(this, { name, place: parts.place, defaults: this.#defaults, schema });
  }

  publish(message: Message, options?: ChannelPublishOptions): Promise<Enqueued> {
    const sorted =
      options === undefined ? this.#withoutOptions : () => sortTypedOptions(options, this.#defaults);
    return this.#parts.publishing.typed(this.name, message, sorted, this.#schema);
  }

  subscribe(event: ChannelEvent<Parsed, Result>): void {
    this.#parts.lifecycle.subscribe(this.name, event, { schema: this.#schema });
  }

  subscribeBatch(event: BatchEvent<Parsed, Result>): void {
    this.#parts.lifecycle.subscribe(this.name, event as BatchEvent, {
      schema: this.#schema,
      takesBatches: true,
    });
  }

  unsubscribe(): Promise<void> {
    return this.#parts.lifecycle.unsubscribeAndWait(this.name);
  }

  async result(id: string, options?: ResultOptions): Promise<Received<Result>> {
    checkKeys(options, ['timeout', 'signal', 'onProgress'], 'the options of result');
    const { signal, onProgress, ...rest } = options ?? {};
    if (signal !== undefined && !(signal instanceof AbortSignal)) {
      throw new QueueError('INVALID_OPTION', 'signal must be an AbortSignal');
    }
    if (onProgress !== undefined && typeof onProgress !== 'function') {
      throw new QueueError('INVALID_OPTION', 'onProgress must be a function');
    }
    const text = await this.#parts.ask<string | null>(
      { type: 'result', channel: this.name, id, options: rest, wantsProgress: onProgress !== undefined },
      { signal, onProgress },
    );
    return (text === null ? undefined : parsedOrRaw(text)) as Received<Result>;
  }

  async notify(id: string, event: string, value?: unknown, options?: { key?: string }): Promise<void> {
    const json = value === undefined ? undefined : toJson(value, 'INVALID_MESSAGE', 'the value');
    const request = { name: 'notify', channel: this.name, arguments: { id, event, value: json, options } };
    const send = (): Promise<unknown> => this.#parts.operate(request);
    const sent = this.#notifying.get(id)?.then(send, send) ?? send();
    this.#notifying.set(id, sent);
    await sent.finally(() => this.#notifying.get(id) === sent && this.#notifying.delete(id));
  }

  async schedule(id: string, definition: ScheduleDefinition<Message>): Promise<void> {
    if (typeof definition !== 'object' || definition === null) {
      throw new QueueError(
        'INVALID_ARGUMENT',
        'schedule takes an id and a definition, such as { cron, message }',
      );
    }
    const { message, options, startAt, endAt, ...rest } = definition;
    checkKeys(options, optionLists().scheduleNames, "the schedule's options");
    const encoded = encode(message ?? null, sortTypedOptions(options, this.#defaults), undefined);
    if (this.#schema) await checkAgainst(this.#schema, encoded.content);
    const timing = { ...rest, startAt: inMs(startAt), endAt: inMs(endAt) };
    await this.#parts.operate({
      name: 'setSchedule',
      channel: this.name,
      arguments: { id, timing, message: encoded },
    });
  }

  async settled(options?: { timeout?: number | undefined }): Promise<void> {
    await this.#parts.ask({ type: 'settled', channel: this.name, options });
  }
}

function inMs(time: Date | number | undefined): number | undefined {
  return types.isDate(time) ? time.getTime() : time;
}
