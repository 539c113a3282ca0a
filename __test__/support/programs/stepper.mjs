// Stores one step, and is killed within the second.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const [url, name] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url, lease: 1000 });
queue.channel(name).subscribe({
  async process(_, { step }) {
    await step.run('charge', () => 'charged by the first');
    await step.run('ship', ({ key }) => new Promise(() => console.log(key)));
  },
});
await queue.connect();
