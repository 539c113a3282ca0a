// A shop's work in steps: an order that is refunded unless it ships, and an export with a child for each month.
// Kill it at any time, and start it again: nothing is charged, refunded or exported twice.
//
//   export QUEUE_ADAPTER_REDIS_URL=redis://localhost:6379
//   node examples/shop/services.mjs &   stands for the outside world, and prints what happens there
//   node examples/shop/worker.mjs &     any number of copies
//   node examples/shop/shop.mjs         lists the commands that place, approve and cancel orders
import { PermanentError } from 'digiforce-plugin-queue-adapter-redis';
import { z } from 'zod';
import { DAY, orders, queue, salesExports, salesMonths } from './channels.mjs';

const SERVICES_URL = process.env.SERVICES_URL ?? 'http://127.0.0.1:3001';
/** @type {import('digiforce-plugin-queue-adapter-redis').StepOptions} */
const RETRIES = { maxRetries: 8, backoff: { type: 'exponential', delay: 500 }, timeout: 30_000 };
const approval = z.object({ by: z.string() });

/**
 * A kill between this request and the storing of its result repeats it, so the service gets a key to know it by.
 * @param {string} action
 * @param {object} details
 * @param {{ key: string, signal: AbortSignal }} context A step's, or a handler's.
 * @returns {Promise<string>} The id of what the service has made.
 */
async function request(action, details, { key, signal }) {
  const reply = await fetch(`${SERVICES_URL}/${action}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': key },
    body: JSON.stringify(details),
    signal,
  });
  const text = await reply.text();
  if (reply.status === 422) throw new PermanentError(text); // another try would not help
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  return text;
}

orders.subscribe({
  concurrency: 20,
  async process({ item, cents }, { step, messageId: order }) {
    const charge = await step.run(
      'charge',
      (context) => request('charge', { order, cents }, context),
      RETRIES,
    );
    try {
      // The order is parked in Redis meanwhile, and takes up none of the 20 slots.
      const { by } = await step.waitFor('approved', { timeout: DAY, schema: approval });
      return await step.run('ship', (context) => request('ship', { order, item, by }, context), RETRIES);
    } catch (error) {
      // Nobody approved it in time, it was cancelled, or it could not be shipped.
      await step.run('refund', (context) => request('refund', { order, charge }, context), RETRIES);
      throw error;
    }
  },
});

salesExports.subscribe({
  concurrency: 5,
  async process({ year }, { step }) {
    const months = Array.from({ length: 12 }, (_, index) => ({ year, month: index + 1 }));
    const files = await step.map('months', salesMonths, months, { concurrency: 4 });
    return step.run('archive', (context) => request('archive', { year, files }, context), RETRIES);
  },
});

// A child is an ordinary message. This one does a single thing, so it needs no steps, and uses the message's key.
salesMonths.subscribe({ concurrency: 10, process: (month, context) => request('export', month, context) });

await queue.connect();

for (const signal of ['SIGINT', 'SIGTERM']) {
  // Running steps finish and are stored, and another copy goes on from there.
  process.once(signal, () => void queue.close({ timeout: 5000 }));
}
