import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { record } from '../support/handlers.mjs';
import { blockedReaders } from '../support/redis.mjs';
import { CHANNEL, ENDLESS_LEASE, leasesPass, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

const STOPS = {
  close: (queue) => queue.close(),
  drain: (queue) => queue.drain(),
  unsubscribe: (queue) => queue.channel(CHANNEL).unsubscribe(),
};

// Redis gives the message to the blocked read, finds the connection closed, and drops the reply.
describe('a message that Redis delivers as its reader hangs up', { concurrency: true }, () => {
  for (const [name, stop] of Object.entries(STOPS)) {
    it(`is not stranded by ${name}`, async (t) => {
      const { redis, send, queue, held, length } = await scenario(t);
      const consumer = await queue({ lease: ENDLESS_LEASE });
      record(consumer, CHANNEL);
      await until(() => blockedReaders(redis.client), 'a read blocks');

      // So Redis meets both in one round, as it does when it is busy.
      process.kill(redis.pid, 'SIGSTOP');
      const added = send('XADD', CHANNEL, '*', 'content', '1');
      await leasesPass(0.05);
      const stopped = stop(consumer);
      await leasesPass(0.2);
      process.kill(redis.pid, 'SIGCONT');
      await Promise.all([added, stopped]);

      assert.deepEqual([await held(), await length()], [[], 1]);
    });
  }
});
