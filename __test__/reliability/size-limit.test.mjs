import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { range } from '../support/lists.mjs';
import { queueError } from '../support/queue.mjs';
import { keyOf, storedMessages } from '../support/redis.mjs';
import { CHANNEL, scenario } from '../support/scenario.mjs';

const megabytes = (count) => 'x'.repeat(count * 1_000_000);
const namesBothSettings = queueError('MESSAGE_TOO_LARGE', 'client-query-buffer-limit', 'proto-max-bulk-len');

async function limitedTo(t, setting, limit) {
  const stage = await scenario(t, { args: [`--${setting}`, limit] });
  const stored = (channel = CHANNEL) => storedMessages(stage.redis.client, channel);
  return { stage, stored, queue: stage.operator };
}

describe('a message that is larger than Redis takes', { concurrency: true }, () => {
  for (const setting of ['client-query-buffer-limit', 'proto-max-bulk-len']) {
    it(`is alone refused under ${setting}, and the others keep their order`, async (t) => {
      const { queue, stored } = await limitedTo(t, setting, '1mb');
      const publishSmall = (number) => [CHANNEL, 'other'].map((channel) => queue.publish(channel, number));

      await Promise.all([
        ...range(100).flatMap(publishSmall),
        assert.rejects(queue.publish(CHANNEL, megabytes(2)), namesBothSettings),
        ...range(200).slice(100).flatMap(publishSmall),
      ]);

      assert.deepEqual([await stored(), await stored('other')], [range(200), range(200)]);
    });
  }

  it('does not take a large one with it that fits', async (t) => {
    const { queue, stored } = await limitedTo(t, 'client-query-buffer-limit', '3mb');

    await Promise.all([
      assert.rejects(queue.publish(CHANNEL, megabytes(4)), namesBothSettings),
      queue.publish('other', megabytes(2)),
    ]);

    assert.equal((await stored('other')).length, 1);
  });

  it('is not made up of messages whose options fit one by one', async (t) => {
    const { queue, stored } = await limitedTo(t, 'client-query-buffer-limit', '1mb');

    await Promise.all(range(6).map((number) => queue.publish(CHANNEL, number, { note: megabytes(0.7) })));

    assert.deepEqual(await stored(), range(6));
  });

  it('is not what a large publish is taken for when its reply is lost', async (t) => {
    const stage = await scenario(t);
    const link = await stage.proxy();
    const queue = await stage.queue({ url: link.url });
    await queue.publish(CHANNEL, 'loads the script');

    await Promise.all([link.loseReply({ request: /xxxx/ }), queue.publish(CHANNEL, megabytes(2))]);

    assert.equal(await stage.length(), 2);
  });
});

// By itself, since it keeps the thread that all adapters share busy for seconds.
describe('a dead letter that is too large for a JavaScript string', () => {
  it('fails the listing alone', async (t) => {
    const { redis, operator, publish } = await scenario(t);
    // JSON takes six characters for each of these bytes.
    const content = Buffer.alloc(90 * 2 ** 20, 1);
    await redis.client.sendCommand(['XADD', keyOf(CHANNEL, 'deadletter'), '*', 'content', content]);

    await assert.rejects(operator.deadLetters(CHANNEL), { code: 'MESSAGE_TOO_LARGE' });

    await publish(['job']);
    assert.equal(await operator.purge(CHANNEL, { all: true }), 1);
  });
});
