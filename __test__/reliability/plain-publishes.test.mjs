// After its first flush, a publisher tries a shorter script. Every promise must hold for those later flushes too.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { record, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { publishAll, queueError } from '../support/queue.mjs';
import { storedMessages } from '../support/redis.mjs';
import { CHANNEL, scenario } from '../support/scenario.mjs';

async function afterTwoFlushes(t, options) {
  const stage = await scenario(t);
  const link = await stage.proxy();
  const queue = await stage.queue({ url: link.url, ...options });
  for (const message of [0, 1]) await queue.publish(CHANNEL, message);
  return { stage, link, queue, stored: () => storedMessages(stage.redis.client, CHANNEL) };
}

describe('a later flush of plain messages', { concurrency: true }, () => {
  it('is stored once, with the same ids, when its reply is lost', async (t) => {
    const { stage, link, queue, stored } = await afterTwoFlushes(t);
    const lost = link.loseReply({ request: /queue-receipts/ });

    const answers = await Promise.all([2, 3, 4].map((message) => queue.enqueue(CHANNEL, message)));

    await lost;
    const ids = (await stage.send('XRANGE', CHANNEL, '-', '+')).map(([id]) => id);
    assert.deepEqual([await stored(), answers.map(({ id }) => id)], [range(5), ids.slice(2)]);
  });

  it('stops at maxLen', async (t) => {
    const { queue, stored } = await afterTwoFlushes(t, { maxLen: 3, overflow: 'reject' });
    await queue.publish(CHANNEL, 2);
    await assert.rejects(queue.publish(CHANNEL, 3), queueError('QUEUE_FULL'));
    assert.deepEqual(await stored(), range(3));
  });

  it('obeys a maxLen that was configured meanwhile', async (t) => {
    const { stage, queue } = await afterTwoFlushes(t);
    await stage.operator.channel(CHANNEL).configure({ maxLen: 2, overflow: 'reject' });
    await assert.rejects(queue.publish(CHANNEL, 2), queueError('QUEUE_FULL'));
  });

  it("counts another publisher's grouped messages", async (t) => {
    const { stage, queue } = await afterTwoFlushes(t, { maxLen: 3, overflow: 'reject' });
    await stage.operator.channel(CHANNEL).publish(2, { group: 'a' });
    await assert.rejects(queue.publish(CHANNEL, 3), queueError('QUEUE_FULL'));
  });

  it('keeps its order among flushes that have options', async (t) => {
    const { queue } = await afterTwoFlushes(t);
    await publishAll(queue, CHANNEL, [2, 3]);
    await Promise.all([
      queue.publish(CHANNEL, 4, { dedupe: { key: 'k', ttl: 1 } }),
      queue.publish(CHANNEL, 5),
    ]);
    await queue.publish(CHANNEL, 6);

    const attempts = record(queue, CHANNEL);
    await untilAttempts(attempts, 7);
    assert.deepEqual(
      attempts.map(({ message }) => message),
      range(7),
    );
  });
});
