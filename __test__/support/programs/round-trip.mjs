// Moves one message that fails once, prints it, and closes. It has no logger, and never calls `process.exit`.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const [url, channel] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url });
await queue.connect();
await queue.publish(channel, 'hello', { maxRetries: 1, timeout: 3_600_000 });
await queue.publish(channel, 'tomorrow', { delay: 86_400_000 });

queue.subscribe(channel, {
  process(message, { retried, signal }) {
    signal.throwIfAborted();
    if (retried === 0) throw new Error('the first attempt fails');
    console.log(message);
    void queue.close().then(() => console.log('closed'));
  },
});
