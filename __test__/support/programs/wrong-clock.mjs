// Publishes two delayed messages and prints all that it receives, with a `Date` that is off by an offset.
import { mock } from 'node:test';
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const [url, channel, offset] = process.argv.slice(2);
mock.timers.enable({ apis: ['Date'], now: Date.now() + Number(offset) });

const queue = new RedisQueueAdapter({ url });
await queue.connect();
await queue.publish(channel, 'own later', { delay: 3_600_000 });
await queue.publish(channel, 'own soon', { delay: 200 });
queue.subscribe(channel, { process: (message) => console.log(message) });
