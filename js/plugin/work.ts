// Some messages only point to work that the host keeps in its database. What ends such a message ends its work too.
import { CALL } from '../adapter';
import type { RedisQueueAdapter } from '../adapter';
import type { Operation } from '../addon';
import type { Listing, Place } from '../dashboard/protocol';
import { CrashedError, QueueError, RetryLater } from '../errors';
import { parsedOrRaw } from '../json';
import { aboutChannel } from '../logger';
import { summarizeThrown } from '../thrown';
import type { Logger, MessageContext } from '../types';
import type { HostEvent } from './host';

type Message = Record<string, unknown>;

export interface Work {
  noun: string;
  /** The field of a message that has the work's id. */
  key: string;
  /** For a message of which the channel needs only one at a time. */
  messageId?(message: Message): string | undefined;
  /** Whether the host's handler is to get the message. Work that a crash has cut short is ended here. */
  admit(message: Message, delivery: Delivery): Promise<boolean>;
  hasCrashed(id: unknown): Promise<boolean>;
  /** Gives what the work was, unless it is left as it is. With `isHere`, this process runs the message. */
  cancel(message: Message, isHere: boolean): Promise<'waiting' | 'running' | undefined>;
}

interface Delivery {
  isRecovered: boolean;
  publishedAt: Date;
  /** Puts the message off if a consumer holds another one of the same work that passes `test`. */
  yieldTo(
    test: (other: { message: Message; isRecovered: boolean; isOlder: boolean }) => boolean,
  ): Promise<void>;
}

const PUT_OFF_MS = 2000;
const HELD_PAGE = { limit: 1000, maxContentBytes: 1024 };

/** Where each change deletes messages. */
const DELETES: Partial<Record<Operation['type'], Place[]>> = {
  purge: ['dead'],
  removeDelayed: ['delayed'],
  clear: ['delayed', 'waiting'],
};

export class WorkChannel {
  readonly #queue: RedisQueueAdapter;
  readonly #channel: string;
  readonly #work: Work;
  readonly #log: Required<Logger>;

  constructor(queue: RedisQueueAdapter, channel: string, work: Work, log: Required<Logger>) {
    this.#queue = queue;
    this.#channel = channel;
    this.#work = work;
    this.#log = log;
  }

  messageIdOf(message: unknown): string | undefined {
    return this.#isWork(message) ? this.#work.messageId?.(message) : undefined;
  }

  watching(event: HostEvent): HostEvent {
    return {
      ...event,
      process: (message, context) =>
        this.#isWork(message) ? this.#process(event, message, context) : event.process(message, context),
    };
  }

  /** The work ends first where it can: a message without work does nothing, but the host publishes work anew. */
  async around<Answer>(operation: Operation, call: () => Promise<Answer>): Promise<Answer> {
    if (operation.type === 'cancel') return this.#aroundCancel(operation.id, call);
    for (const place of DELETES[operation.type] ?? []) await this.#cancelSelected(operation, place);
    return call();
  }

  #isWork(message: unknown): message is Message {
    return ['string', 'number'].includes(typeof (message as Message | null)?.[this.#work.key]);
  }

  async #process(event: HostEvent, message: Message, context: MessageContext): Promise<void> {
    const [work, { signal }] = [this.#work, context];
    const id = message[work.key];
    const stop = async (): Promise<void> => {
      const code = signal.reason instanceof QueueError && signal.reason.code;
      // A process that was only cut off from Redis may have been taken for dead.
      if (code === 'CANCELLED' || (code === 'LEASE_LOST' && (await work.hasCrashed(id))))
        await work.cancel(message, true);
    };
    let stopped: Promise<unknown> | undefined;
    signal.addEventListener('abort', () => (stopped = stop().catch((error) => this.#warn(id, error))));

    const isAdmitted = await this.#admit(message, context);
    if (isAdmitted && signal.reason?.code !== 'CANCELLED') await event.process(message, context);
    await stopped;
    if (signal.reason?.code === 'CANCELLED') throw signal.reason;
    // The host ignores ended work, so a replay would pass for a success. A failure here must not run it again.
    if (await work.hasCrashed(id).catch((error) => this.#putOffIf(!isAdmitted, id, error))) {
      throw new CrashedError(
        `the process that ran ${work.noun} ${id} died, so that was ended part way. ` +
          'A replay does not run it: see what it had done, and start a new one if needed',
      );
    }
  }

  async #admit(message: Message, { id, deliveries, queueOptions }: MessageContext): Promise<boolean> {
    const { key } = this.#work;
    const yieldTo: Delivery['yieldTo'] = async (test) => {
      const held = await this.#queue.pending(this.#channel, HELD_PAGE);
      // They stand in order of arrival.
      const own = held.findIndex((each) => each.id === id);
      const isInTheWay = held.some(
        ({ content, deliveries }, at) =>
          at !== own &&
          this.#isWork(content) &&
          String(content[key]) === String(message[key]) &&
          test({ message: content, isRecovered: deliveries > 1, isOlder: at < own }),
      );
      if (isInTheWay) throw new RetryLater(PUT_OFF_MS);
    };
    const publishedAt = new Date(Number(queueOptions.timestamp) || 0);
    // A retry would forget that the message was recovered.
    return this.#work
      .admit(message, { isRecovered: deliveries > 1, publishedAt, yieldTo })
      .catch((error) => this.#putOffIf(true, message[key], error));
  }

  #putOffIf(isPutOff: boolean, id: unknown, error: unknown): false {
    if (!(error instanceof RetryLater)) this.#warn(id, error);
    if (isPutOff) throw new RetryLater(PUT_OFF_MS);
    return false;
  }

  #warn(id: unknown, error: unknown): void {
    const text = `can not keep track of ${this.#work.noun} ${id}: ${summarizeThrown(error)}`;
    this.#log.warn(aboutChannel(this.#channel, text));
  }

  async #aroundCancel<Answer>(id: string, call: () => Promise<Answer>): Promise<Answer> {
    const found = await this.#queue.channel(this.#channel).message(id);
    if (!found || !this.#isWork(found.content) || found.state === 'dead') return call();
    if (found.state !== 'active') return this.#work.cancel(found.content, false).then(call);
    // Its holder hears first, or the answer could be that it had finished. That holder may be dead.
    const answer = await call();
    if (answer === 'removed' || answer === 'signalled') await this.#work.cancel(found.content, false);
    return answer;
  }

  async #cancelSelected(change: Operation, place: Place): Promise<void> {
    const { ids, filter, mark } = change as Extract<Operation, { type: 'purge' }>;
    const selection = { type: 'selected', channel: this.#channel, place, ids, filter, mark } as const;
    let after: string | null | undefined;
    while (after !== null) {
      const step: Listing<string> = await this.#queue[CALL]({ ...selection, after });
      for (const message of step.items.map(parsedOrRaw)) {
        if (!this.#isWork(message) || (await this.#work.cancel(message, false)) !== 'running') continue;
        // It has started meanwhile, or was published again, and only its holder can stop it.
        const id = this.#work.messageId?.(message);
        if (id) await this.#queue[CALL]({ type: 'cancel', channel: this.#channel, id });
      }
      after = step.next;
    }
  }
}
