import type { RedisQueueAdapter } from '../queue/adapter';
import type { ChannelOptions } from '../queue/types/channel';
import type { HostChannel } from '../queue/types/outbox';
import type { PublishDefaults } from '../queue/types/publish';
import { QueueError } from '../queue/errors';
import { checkChannel } from '../queue/publish/options';
import type { Logger } from '../queue/types/adapter';
import { fullChannel, HostPlugin } from './host';
import { HostedQueue } from './hosted-queue';
import { defineRoutes } from './routes';

// Like the other variables, it may come with the spaces and quotes that some `.env` readers leave on it.
const isSwitchedOn = () => /^\s*(["']?)\s*redis\s*\1\s*$/i.test(process.env.QUEUE_ADAPTER ?? '');

/** The Digiforce plugin: with `QUEUE_ADAPTER=redis`, it puts `app.eventQueue` on Redis. */
export default class RedisQueuePlugin extends HostPlugin {
  #hosted: HostedQueue | undefined;

  /** The adapter behind `app.eventQueue`, when there is one. Each restart of the app makes a new one. */
  get queue(): RedisQueueAdapter | undefined {
    return this.#hosted?.adapter;
  }

  /** A typed channel, under the name that `app.eventQueue` gives it. A restart of the app needs a new one. */
  channel<Message = unknown, Result = unknown>(
    name: string,
    options?: PublishDefaults & { schema?: undefined },
  ): HostChannel<Message, Result>;
  /** With a schema, the handler gets the schema's output. */
  channel<Message = unknown, Result = unknown, Parsed = Message>(
    name: string,
    options?: ChannelOptions<Message, Parsed>,
  ): HostChannel<Message, Result, Parsed>;
  channel<Message, Result, Parsed>(
    name: string,
    options?: ChannelOptions<Message, Parsed>,
  ): HostChannel<Message, Result, Parsed> {
    if (!isSwitchedOn())
      throw new QueueError('NOT_CONNECTED', 'redis queue is off, because QUEUE_ADAPTER is not "redis"');
    checkChannel(name);
    const { adapter, transactions } = this.#host();
    // An empty name would stand for the app's own.
    return transactions.extend(adapter.channel(name && fullChannel(this.app, name), options));
  }

  /**
   * The settings and the binary are checked here, where an error stops the start. At import it would not.
   * @internal
   */
  beforeLoad(): void {
    if (isSwitchedOn()) this.#host().takeOver();
    else this.#log.info('redis queue is off, because QUEUE_ADAPTER is not "redis"');
  }

  /** @internal */
  load(): void {
    defineRoutes(this.app, this.#hosted);
  }

  /**
   * A running app refuses the plugin until Redis has answered, since the URL may be wrong.
   * @internal
   */
  async beforeEnable(): Promise<void> {
    if (isSwitchedOn() && this.app.eventQueue.isConnected()) await this.#host().tryRedis();
  }

  #host(): HostedQueue {
    return (this.#hosted ??= new HostedQueue(this.app, this.#log));
  }

  get #log(): Required<Logger> {
    return this.app.logger.child({ module: 'redis-queue' });
  }
}
