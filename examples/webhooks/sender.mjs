// Sends each customer's webhooks in order, ten a second at most, and lets no customer delay another.
// Any number of copies can share one Redis. It reads the webhooks from its input, one JSON text a line:
//
//   export QUEUE_ADAPTER_REDIS_URL=redis://localhost:6379
//   echo '{"customer":"acme","url":"http://localhost:8080/hook","event":{"paid":12}}' | node examples/webhooks/sender.mjs
import { createInterface } from 'node:readline';
import { RedisQueueAdapter, RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { z } from 'zod';

const DEFAULT_REST_S = 30;
const MAX_REST_S = 3600;

const queue = new RedisQueueAdapter();
const webhooks = queue.channel('webhooks', {
  // A service that lets customers choose the address must also keep them out of its own network.
  schema: z.object({ customer: z.string(), url: z.url({ protocol: /^https?$/ }), event: z.json() }),
  maxRetries: 8,
  backoff: { type: 'exponential', delay: 500 },
  timeout: 10_000,
});

/** @param {Response} reply */
function restAskedBy(reply) {
  const seconds = Number(reply.headers.get('retry-after'));
  return 1000 * Math.ceil(seconds > 0 ? Math.min(seconds, MAX_REST_S) : DEFAULT_REST_S);
}

await queue.connect();
await webhooks.configure({ concurrency: 200, groups: { rate: { max: 10, per: 1000 } } });

webhooks.subscribe({
  concurrency: 50,
  async process({ url, event }, { key, signal }) {
    // Delivery is at least once, so the receiver gets a key by which to know a repeat.
    const headers = { 'content-type': 'application/json', 'idempotency-key': key };
    const reply = await fetch(url, {
      method: 'POST',
      headers,
      body: JSON.stringify(event),
      redirect: 'error',
      signal,
    });
    await reply.body?.cancel();
    // This spends no retry, and only this customer waits.
    if (reply.status === 429) throw new RetryLater(restAskedBy(reply), { scope: 'group' });
    if (!reply.ok) throw new Error(`status ${reply.status}`);
  },
});

const input = createInterface({ input: process.stdin });
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => {
    input.close();
    void queue.close({ timeout: 5000 }); // what is not sent yet stays in Redis, for another copy
  });
}

// Publishes are stored in the order of their calls, so a line need not wait for the one before.
input.on('line', async (line) => {
  try {
    const hook = JSON.parse(line);
    await webhooks.publish(hook, { group: hook.customer });
  } catch (error) {
    console.error(`refused: ${JSON.stringify(String(error))}`);
  }
});
