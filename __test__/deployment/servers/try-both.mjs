// For what a process reads at its start. Takes a list of the adapter's options as JSON, and prints for each
// whether node-redis and the adapter reach Redis. `adapters` of ours connect at once, and `controlUrl` is the control's.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { tryControl } from './control.mjs';

async function tryOurs(options) {
  const queue = new RedisQueueAdapter({ connectionRetryMaxAttempts: 0, logger: {}, ...options });
  try {
    await queue.connect();
    await queue.publish('mail', 'hello');
    return 'reached';
  } catch (error) {
    return (error.cause ?? error).message;
  } finally {
    await queue.close();
  }
}

async function tryBoth({ adapters = 1, controlUrl, ...options }) {
  const [control, ...ours] = await Promise.all([
    tryControl({ ...options, url: controlUrl ?? options.url }),
    ...Array.from({ length: adapters }, () => tryOurs(options)),
  ]);
  return { control, ours };
}

console.log(JSON.stringify(await Promise.all(JSON.parse(process.argv[2]).map(tryBoth))));
