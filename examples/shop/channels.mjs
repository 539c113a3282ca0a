// The shop's channels, which the worker and the command share.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { z } from 'zod';

export const DAY = 86_400_000;

export const queue = new RedisQueueAdapter();

export const orders = queue.channel('orders', {
  schema: z.object({ item: z.string().min(1), cents: z.int().positive() }),
  keep: DAY,
});

export const salesExports = queue.channel('sales-exports', {
  schema: z.object({ year: z.int().min(2000).max(2100) }),
  keep: DAY,
});

/**
 * The children of an export. Each gives the id of its file.
 * @type {import('digiforce-plugin-queue-adapter-redis').Channel<{ year: number, month: number }, string>}
 */
export const salesMonths = queue.channel('sales-months', {
  maxRetries: 5,
  backoff: { type: 'exponential', delay: 500 },
  timeout: 30_000,
});
