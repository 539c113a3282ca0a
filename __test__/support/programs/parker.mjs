// Parks some messages, and says when their handlers have been collected. It needs --expose-gc.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const [url, name] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url });
const [channel, held] = [queue.channel(name), []];
channel.subscribe({
  concurrency: 5,
  async process(message, { step, signal }) {
    held.push(new WeakRef(message));
    signal.addEventListener('abort', () => console.log(message));
    await step.run('first', (own) => own.signal.aborted);
    await step.waitFor('never');
    return message;
  },
});
await queue.connect();
for (let count = 0; count < 20; count++) await channel.publish({ count }, { timeout: 3_600_000 });
do {
  await channel.settled();
  globalThis.gc();
} while (held.some((message) => message.deref()));
console.log(`${held.length} collected`);
await queue.close();
