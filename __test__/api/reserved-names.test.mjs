import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { record } from '../support/handlers.mjs';
import { logged } from '../support/logs.mjs';
import { openChannel, queueError } from '../support/queue.mjs';
import { keyOf, keysOfChannel, redisForFile, storedMessages } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();
const SUFFIXES = ['paused', 'deadletter', 'leases', 'held-since'];
const STORE = [
  'format',
  'state',
  'records',
  'bodies',
  'names',
  'due',
  'turns',
  'bell',
  'receipts',
  'expiries',
];
/** A migration reads them. */
const OLDER = ['delayed', 'delayed-messages', 'stream-ids', 'delayed-ids', 'deadletter-ids', 'delayed-gone'];

describe("a name that is another channel's own key", { concurrency: true }, () => {
  it('is refused to a publish, which names that channel', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const tagged = `{${channel}}:mail`;
    for (const suffix of [...SUFFIXES, ...STORE.map((end) => `queue-${end}`), ...OLDER]) {
      for (const [owner, name] of [
        [channel, keyOf(channel, suffix)],
        [tagged, `${tagged}::${suffix}`],
      ]) {
        await assert.rejects(queue.publish(name, 1), queueError('INVALID_ARGUMENT', `"${owner}"`));
        await assert.rejects(queue.enqueue(name, 1, { delay: 1000 }), queueError('INVALID_ARGUMENT'));
      }
    }
    assert.deepEqual(await keysOfChannel(redis.client, channel), []);
  });

  it('makes a subscription warn', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    record(queue, keyOf(channel, 'deadletter'));
    await until(() => logged(queue.logs, 'info', /client connected/).length > 0, 'the subscription');
    assert.equal(logged(queue.logs, 'warn', new RegExp(`"${channel}"`)).length, 1);
  });

  it('is not one that only looks like it', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    for (const name of [
      `${channel}:paused`,
      keyOf(channel, 'paused-users'),
      keyOf(channel, 'mail:delayed'),
    ]) {
      await queue.publish(name, 1);
      assert.deepEqual(await storedMessages(redis.client, name), [1]);
    }
  });
});
