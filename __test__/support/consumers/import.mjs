import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const [url, text] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url });

await queue.connect();
await queue.publish(text, { text });
const message = await new Promise((process) => queue.subscribe(text, { process }));
await queue.close();
console.log(JSON.stringify(message));
