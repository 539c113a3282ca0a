// The same tests for each database. Most of them wait for a lease or a poll, so several run at once.
import { after, describe } from 'node:test';
import { redisForFile } from '../support/redis.mjs';
import { startDatabase } from './databases.mjs';
import { faults } from './faults.mjs';
import { publishing } from './publishing.mjs';
import { refusals } from './refusals.mjs';
import { starting } from './starting.mjs';

export async function describeOutbox(dialect) {
  const servers = { database: await startDatabase(dialect), redis: await redisForFile() };
  after(() => servers.database.dispose());
  describe(`the outbox on ${dialect}`, { concurrency: 6 }, () => {
    for (const part of [starting, faults, refusals, publishing]) part(servers);
  });
}
