// Starts every message it can get, prints it, and never finishes one.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const [url, channel] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url, lease: 1000 });
queue.subscribe(channel, {
  concurrency: 0,
  process(message) {
    console.log(message);
    return new Promise(() => {});
  },
});
await queue.connect();
