// Closes its adapter while the relay waits for a statement that never ends.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { createPool } from '../databases.mjs';
import { freezing, LOOK } from '../stage.mjs';

const [url, databaseUrl, table] = process.argv.slice(2);
const [queue, pool] = [new RedisQueueAdapter({ url }), createPool(databaseUrl)];
const { query, reached } = freezing(pool.query, LOOK, 'before');
await queue.connect();
await queue.outbox({ dialect: databaseUrl.split(':')[0], query, table }).start();
await reached;
await queue.close();
await pool.end();
console.log('closed');
