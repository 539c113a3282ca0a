import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { openChannel, publishAll, queueError } from '../support/queue.mjs';
import { keyOf, redisForFile, redisForTest } from '../support/redis.mjs';

const redis = await redisForFile();

describe('with no option set', () => {
  const ADD = "for _ = 1, tonumber(ARGV[1]) do redis.call('XADD', KEYS[1], '*', 'content', '0') end";
  const fill = (server, key, count) => server.client.eval(ADD, { keys: [key], arguments: [`${count}`] });

  it('every message of a backlog runs, and no dead letter is deleted', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    await fill(redis, keyOf(channel, 'deadletter'), 100_000);
    await publishAll(queue, channel, range(150_000));
    const ran = new Set();
    queue.subscribe(channel, {
      concurrency: 100,
      process: (number) => ran.add(number) && number % 50 === 0 && fail(),
    });
    await queue.channel(channel).settled();
    assert.deepEqual([ran.size, (await queue.stats(channel)).dead], [150_000, 103_000]);
  });

  it('a channel takes 1,000,000 messages, and refuses the next', async (t) => {
    const server = await redisForTest(t);
    const { queue, channel } = await openChannel(t, server);
    for (const count of [...Array(9).fill(100_000), 99_999]) await fill(server, channel, count);
    await queue.publish(channel, 'fits');
    await assert.rejects(queue.publish(channel, 'refused'), queueError('QUEUE_FULL', 'maxLen (1000000)'));
  });
});
