import { Injectable, Logger, Module } from '@nestjs/common';
import type { OnApplicationBootstrap, OnApplicationShutdown, OnModuleDestroy } from '@nestjs/common';
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const logger = new Logger('Queue');

/** The queue and its channels, which the web app and the worker share. */
@Injectable()
export class QueueService implements OnApplicationBootstrap, OnModuleDestroy, OnApplicationShutdown {
  readonly adapter = new RedisQueueAdapter({
    logger: {
      info: (line) => logger.log(line),
      warn: (line) => logger.warn(line),
      error: (line) => logger.error(line),
    },
  });

  readonly payments = this.adapter.channel<{ orderId: number }>('payments', {
    maxRetries: 5,
    backoff: { type: 'exponential', delay: 1000 },
  });

  readonly receipts = this.adapter.channel<{ orderId: number; email: string }>('receipts', { maxRetries: 3 });

  // Nest ends each phase in all modules before it starts the next, so the order of the modules does not matter.

  /** After every `onModuleInit`, so no handler starts before the database is ready. */
  onApplicationBootstrap() {
    return this.adapter.connect();
  }

  /** The first phase of a shutdown. Running handlers finish, and can still query and publish. */
  onModuleDestroy() {
    logger.log('Draining');
    return this.adapter.drain({ timeout: 25_000 });
  }

  /** The last phase, when the HTTP server has closed and nothing publishes any more. */
  onApplicationShutdown() {
    return this.adapter.close();
  }
}

@Module({ providers: [QueueService], exports: [QueueService] })
export class QueueModule {}
