// Fails to connect, with no logger and no `close`.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const queue = new RedisQueueAdapter({ url: process.argv[2], connectionRetryMaxAttempts: 0 });
await queue.connect().catch((error) => console.log(error.code));
