// Loads and uses the package within a request's context, lets every callback enter another, and prints those seen.
import { AsyncLocalStorage } from 'node:async_hooks';
import { until } from '../wait.mjs';

const [url, channel] = process.argv.slice(2);
const storage = new AsyncLocalStorage();
const seen = {};
let attempts = 0;

function visit(place) {
  (seen[place] ??= new Set()).add(storage.getStore() ?? 'clean');
  storage.enterWith(place);
  return true;
}

await storage.run('request', async () => {
  const { RedisQueueAdapter } = await import('digiforce-plugin-queue-adapter-redis');
  const log = () => visit('logger');
  const queue = new RedisQueueAdapter({
    url,
    alerts: { dead: 1 },
    logger: { info: log, warn: log, error: log },
  });
  await queue.publish(channel, 'too early').catch(() => {});
  await queue.connect();
  queue.on('alert', () => visit('listener')).on('alert', () => visit('listener'));
  await Promise.all(
    Array.from({ length: 100 }, (_, number) => queue.publish(channel, number, { timeout: 50 })),
  );
  queue.subscribe(channel, {
    concurrency: 5,
    idle: () => visit('idle'),
    async process(number, { signal }) {
      visit('handler');
      if (number < 5) await new Promise((end) => signal.addEventListener('abort', () => end(visit('abort'))));
      await Promise.resolve();
      (seen['handler, later'] ??= new Set()).add(storage.getStore());
      attempts++;
      if (number % 10 === 0) throw new Error('failed');
    },
  });
  await until(() => attempts === 100 && seen.listener, 'every attempt, and an alert');
  await queue.close();
  visit('caller');
});
console.log(JSON.stringify(seen, (_, value) => (value instanceof Set ? [...value] : value)));
