// Its message gets through only if its first attempt crashes a child, and a second child runs it.
import { isolated, RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const [url, text] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url, logger: {} });
const channel = queue.channel(text, { maxRetries: 1, keep: 60_000 });
channel.subscribe({
  process: isolated(new URL('./isolated-handler.mjs', import.meta.url), { maxMemoryMb: 64 }),
});

await queue.connect();
const { id } = await channel.publish({ text });
console.log(JSON.stringify(await channel.result(id, { timeout: 20_000 })));
await queue.close();
