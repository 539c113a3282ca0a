// Some messages only point to work that the host keeps in its database. What ends such a message ends its work too.
import { OPERATE } from '../queue/adapter';
import type { RedisQueueAdapter } from '../queue/adapter';
import type { OperationRequest } from '../queue/native/addon';
import type { Place, Slice } from '../queue/native/calls';
import { CrashedError, QueueError, RetryLater } from '../queue/errors';
import { parsedOrRaw } from '../queue/values/json';
import { aboutChannel } from '../queue/report/logger';
import { summarizeThrown } from '../queue/values/thrown';
import type { Logger, MessageContext, PendingMessage } from '../queue/types/adapter';
import type { HostEvent } from './host';

export type Message = Record<string, unknown>;

export interface Work {
  noun: string;
  /** The field of a message that has the work's id. */
  key: string;
  /** For a message of which the channel needs only one at a time. */
  messageId?(message: Message): string | undefined;
  /** The host's stop waits for its runs, whatever `stopTimeout` is, and then closes the database at once. */
  holdsStop?: boolean;
  /** Gives the message to the host's handler, unless it has run. Work that a crash has cut short is ended here. */
  run(message: Message, delivery: Delivery): Promise<void>;
  hasCrashed(id: unknown): Promise<boolean>;
  /** Ends the work, unless that goes on without this message. */
  cancel(message: Message, deletion: Deletion): Promise<void>;
}

/** Whether a consumer holds another message of the same work that passes `test`. */
type IsActive = (test: (other: PendingMessage) => boolean) => Promise<boolean>;

export interface Delivery {
  messageId: string;
  isRecovered: boolean;
  isActive: IsActive;
  /** Calls the host's handler. */
  handle(): Promise<void>;
  warn(error: unknown): void;
}

interface Deletion {
  /** Unknown for one of a selection, which no consumer holds. */
  messageId: string | undefined;
  /** This process runs the message. */
  isHere: boolean;
  isActive: IsActive;
}

const PUT_OFF_MS = 1000;
const ACTIVE_PAGE = { limit: 1000, maxContentBytes: 1024 };

export function putOff(): never {
  throw new RetryLater(PUT_OFF_MS);
}

export class WorkChannel {
  readonly #queue: RedisQueueAdapter;
  readonly #channel: string;
  readonly #work: Work;
  readonly #log: Required<Logger>;
  readonly #runs = new Set<Promise<void>>();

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

  /** Lets a run that has outlived its message record its end. */
  async runsEnded(): Promise<void> {
    if (this.#work.holdsStop) await Promise.allSettled(this.#runs);
  }

  /** The work ends first where it can: a message without work does nothing, but the host publishes work anew. */
  async around<Answer>(
    { name, arguments: given }: OperationRequest,
    call: () => Promise<Answer>,
  ): Promise<Answer> {
    if (name === 'cancel') return this.#aroundCancel(given.id as string, call);
    if (name === 'clear') return this.#aroundClear(call);
    if (name === 'purge') await this.#cancelSelected(given.messages, 'dead');
    if (name === 'removeDelayed') await this.#cancelSelected(given.messages, 'delayed');
    return call();
  }

  #isWork(message: unknown): message is Message {
    return ['string', 'number'].includes(typeof (message as Message | null)?.[this.#work.key]);
  }

  async #process(event: HostEvent, message: Message, context: MessageContext): Promise<void> {
    const [work, { signal, messageId }] = [this.#work, context];
    const id = message[work.key];
    const stop = async (): Promise<void> => {
      const code = signal.reason instanceof QueueError && signal.reason.code;
      // A process that was only cut off from Redis may have been taken for dead.
      if (code === 'CANCELLED' || (code === 'LEASE_LOST' && (await work.hasCrashed(id))))
        await this.#cancel(message, messageId, true);
    };
    let stopped: Promise<unknown> | undefined;
    signal.addEventListener('abort', () => (stopped = stop().catch((error) => this.#warn(id, error))));

    const throwIfCancelled = (): void => {
      if (signal.reason?.code === 'CANCELLED') throw signal.reason;
    };
    let isHandled = false;
    const run = work.run(message, {
      messageId,
      isRecovered: context.deliveries > 1,
      isActive: this.#isActiveBeside(message, messageId),
      async handle() {
        throwIfCancelled();
        isHandled = true;
        await event.process(message, context);
      },
      warn: (error) => this.#warn(id, error),
    });
    this.#runs.add(run);
    try {
      await run;
    } catch (error) {
      if (isHandled || error instanceof RetryLater || error === signal.reason) throw error;
      // A retry would forget that the message was recovered.
      this.#warn(id, error);
      putOff();
    } finally {
      this.#runs.delete(run);
      await stopped;
    }
    throwIfCancelled();

    // The host ignores ended work, so a replay would pass for a success.
    const hasCrashed = await work.hasCrashed(id).catch((error) => {
      this.#warn(id, error);
      if (!isHandled) putOff();
    });
    if (hasCrashed) {
      throw new CrashedError(
        `the process that ran ${work.noun} ${id} died, so that was ended part way. ` +
          'A replay does not run it: see what it had done, and start a new one if needed',
      );
    }
  }

  #activeMessages(): Promise<PendingMessage[]> {
    return this.#queue.pending(this.#channel, ACTIVE_PAGE);
  }

  #isActiveBeside(message: Message, messageId: string | undefined): IsActive {
    const { key } = this.#work;
    return async (test) =>
      (await this.#activeMessages()).some(
        (other) =>
          other.messageId !== messageId &&
          this.#isWork(other.content) &&
          String(other.content[key]) === String(message[key]) &&
          test(other),
      );
  }

  #cancel(message: Message, messageId?: string, isHere = false): Promise<void> {
    return this.#work.cancel(message, {
      messageId,
      isHere,
      isActive: this.#isActiveBeside(message, messageId),
    });
  }

  #warn(id: unknown, error: unknown): void {
    const text = `can not keep track of ${this.#work.noun} ${id}: ${summarizeThrown(error)}`;
    this.#log.warn(aboutChannel(this.#channel, text));
  }

  async #aroundCancel<Answer>(id: string, call: () => Promise<Answer>): Promise<Answer> {
    const found = await this.#queue.channel(this.#channel).message(id);
    if (!found || !this.#isWork(found.content) || found.state === 'dead') return call();
    if (found.state !== 'active') return this.#cancel(found.content, found.messageId).then(call);
    // Its holder hears first, or the answer could be that it had finished. That holder may be dead.
    const answer = await call();
    if (answer === 'removed' || answer === 'signalled') await this.#cancel(found.content, found.messageId);
    return answer;
  }

  /** It also deletes what is only read ahead. Which active messages those were shows only afterwards. */
  async #aroundClear<Answer>(call: () => Promise<Answer>): Promise<Answer> {
    // Before and after, since a message may be read or handed back while the others are looked at.
    const active = await this.#activeMessages();
    for (const place of ['delayed', 'waiting'] as const) await this.#cancelSelected({ all: true }, place);
    active.push(...(await this.#activeMessages()));
    const answer = await call();
    const channel = this.#queue.channel(this.#channel);
    for (const { messageId, content } of active) {
      if (this.#isWork(content) && !(await channel.status(messageId))) await this.#cancel(content, messageId);
    }
    return answer;
  }

  async #cancelSelected(messages: unknown, place: Place): Promise<void> {
    let after: string | null | undefined;
    while (after !== null) {
      const slice: Slice<string> = await this.#queue[OPERATE]({
        name: 'payloads',
        channel: this.#channel,
        arguments: { place, messages, after },
      });
      for (const message of slice.items.map(parsedOrRaw)) {
        if (this.#isWork(message)) await this.#cancel(message);
      }
      after = slice.next;
    }
  }
}
