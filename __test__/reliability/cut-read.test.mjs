import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names } from '../support/lists.mjs';
import { logged, outagesBegun } from '../support/logs.mjs';
import { blockedReaders, redisForFile } from '../support/redis.mjs';
import { CHANNEL, ENDLESS_LEASE, renewed, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

const limitedTo = (size) => ({ args: ['--client-output-buffer-limit', 'normal', size, '0', '0'] });
const sized = (bytes) => (name) => ({ name, padding: 'x'.repeat(bytes) });
const deliveriesOf = (attempts) => [...new Set(attempts.map(({ context }) => context.deliveries))];

const { client } = await redisForFile();
const skip = (await client.info('server')).includes('redis_version:5.') && 'Redis 5.0 sends the reply anyway';

describe('cut reads:', { concurrency: true }, () => {
  describe('a reply that passes client-output-buffer-limit', { concurrency: true, skip }, () => {
    it('shrinks the reads and spends no delivery', async (t) => {
      const { publish, queue, emptied } = await scenario(t, limitedTo('1mb'));
      await publish(names(40).map(sized(100_000)));
      const reader = await queue({ lease: ENDLESS_LEASE });

      const attempts = record(reader, CHANNEL, { concurrency: 100 });

      await emptied();
      assert.deepEqual([namesOf(attempts), deliveriesOf(attempts)], [names(40), [1]]);
      assert.equal(logged(reader.logs, 'warn', /client-output-buffer-limit/).length, 1);
      assert.deepEqual(outagesBegun(reader.logs), []);
    });

    it('spends no further delivery of orphans', async (t) => {
      const { publish, queue, emptied, abandon } = await scenario(t, limitedTo('256kb'));
      await publish(names(12).map(sized(100_000)));
      for (let read = 0; read < 12; read++) await abandon('gone', 1);

      const attempts = record(await queue({ foreignLease: 1000 }), CHANNEL, { concurrency: 100 });

      await emptied();
      assertSameMembers(namesOf(attempts), names(12));
      assert.deepEqual(deliveriesOf(attempts), [2]);
    });

    it('holds up no other when one message alone is too large', async (t) => {
      const { publish, queue } = await scenario(t, limitedTo('1mb'));
      await publish(['before', sized(2_000_000)('huge'), ...names(20)]);
      const reader = await queue({ lease: ENDLESS_LEASE });

      const attempts = record(reader, CHANNEL, { concurrency: 10 });

      await untilAttempts(attempts, 21);
      assert.deepEqual([namesOf(attempts), deliveriesOf(attempts)], [['before', ...names(20)], [1]]);
      assert.match(logged(reader.logs, 'error')[0], /client-output-buffer-limit/);
    });
  });

  describe('a read', () => {
    it("that is cut takes nothing of a twin's", async (t) => {
      const { redis, publish, queue, proxy, worker, held } = await scenario(t);
      await publish(['long']);
      const twin = await worker({ instanceId: 0, act: 'hold' });
      await twin.started(1);
      const link = await proxy();
      const attempts = record(await queue({ url: link.url, instanceId: 0, lease: ENDLESS_LEASE }), CHANNEL);
      await until(() => blockedReaders(redis.client), 'a read blocks');
      await renewed({ held });

      link.cut();

      await publish(['last']);
      await untilAttempts(attempts, 1);
      assert.deepEqual(namesOf(attempts), ['last']);
    });

    it('that close could not end strands its message for our own lease only', async (t) => {
      const { redis, publish, queue, proxy } = await scenario(t);
      const link = await proxy();
      const closing = await queue({ url: link.url, lease: 4000 });
      record(closing, CHANNEL);
      await until(() => blockedReaders(redis.client), 'a read blocks');
      link.stallLinksAfter(/XREADGROUP/);

      await closing.close();
      await publish(['job']);

      const attempts = record(await queue(), CHANNEL);
      await untilAttempts(attempts, 1);
      assert.deepEqual(namesOf(attempts), ['job']);
    });
  });
});
