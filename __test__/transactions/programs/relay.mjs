// Only relays. It tells its parent when it has rows under way.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { createPool } from '../databases.mjs';

const [url, databaseUrl, table] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url, lease: 1000, logger: {}, connectionRetryMaxAttempts: 1000 });
const pool = createPool(databaseUrl);

function query(sql, values) {
  if (sql.startsWith('SELECT id, time_ms')) process.send('at work');
  return pool.query(sql, values);
}

process.on('disconnect', () => process.exit());
await queue.connect();
await queue.outbox({ dialect: databaseUrl.split(':')[0], query, table }).start();
