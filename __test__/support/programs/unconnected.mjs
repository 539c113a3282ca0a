// Subscribes and never connects, as the host's command line does.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const queue = new RedisQueueAdapter({ url: process.argv[2] });
queue.subscribe('unused', { process() {} });
console.log('subscribed');
