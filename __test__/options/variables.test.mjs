// Each variable, written as people do in .env files, has the effect of its option.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, record, untilAttempts } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { createQueue, publishAll, queueError, withVariables } from '../support/queue.mjs';
import {
  GROUP,
  heldEntries,
  redisForFile,
  redisForTest,
  storedMessages,
  uniqueChannel,
  untilEmpty,
} from '../support/redis.mjs';
import { startUserProgram } from '../support/user-program.mjs';
import { aborted, gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const { client } = redis;

async function configured(t, variables, options) {
  const all = { QUEUE_ADAPTER_REDIS_URL: ` ${redis.url}\r`, ...variables };
  const queue = withVariables(all, () => createQueue(t, options));
  await queue.connect();
  return { queue, channel: uniqueChannel() };
}

describe('variables', { concurrency: true }, () => {
  it('QUEUE_ADAPTER_REDIS_URL names the server, unless the option does', async (t) => {
    const { queue, channel } = await configured(t, {});
    await queue.publish(channel, 'variable');
    const other = await configured(t, {}, { url: `${redis.url}/1` });
    await other.queue.publish(channel, 'option');
    assert.deepEqual(await storedMessages(client, channel), ['variable']);
  });

  it('QUEUE_MAX_MESSAGE_SIZE', async (t) => {
    const { queue, channel } = await configured(t, { QUEUE_MAX_MESSAGE_SIZE: ' 100' });
    await queue.publish(channel, 'x'.repeat(50));
    await assert.rejects(queue.publish(channel, 'x'.repeat(101)), queueError('MESSAGE_TOO_LARGE'));
  });

  it('QUEUE_MAX_LEN and QUEUE_OVERFLOW', async (t) => {
    const { queue, channel } = await configured(t, { QUEUE_MAX_LEN: '10 ', QUEUE_OVERFLOW: ' Reject ' });
    await assert.rejects(publishAll(queue, channel, range(200)), queueError('QUEUE_FULL'));
    assert.equal((await queue.stats(channel)).dead, 0);
  });

  it('QUEUE_OVERFLOW in capitals, and an empty one for the default', async (t) => {
    const overflow = async (value) => {
      const { queue, channel } = await configured(t, { QUEUE_MAX_LEN: '1', QUEUE_OVERFLOW: value });
      await publishAll(queue, channel, range(2));
      return (await queue.deadLetters(channel))[0].reason;
    };
    assert.equal(await overflow('DEAD-LETTER'), 'overflow');
    await assert.rejects(overflow(''), queueError('QUEUE_FULL'));
  });

  it('QUEUE_DEAD_LETTER_MAX_LEN', async (t) => {
    const { queue, channel } = await configured(t, { QUEUE_DEAD_LETTER_MAX_LEN: '\t3' });
    await publishAll(queue, channel, range(5));
    record(queue, channel, { process: fail });
    await untilEmpty(client, channel);
    assert.equal((await queue.stats(channel)).dead, 3);
  });

  it('QUEUE_READ_AHEAD', async (t) => {
    const { queue, channel } = await configured(t, { QUEUE_READ_AHEAD: '0 ' });
    const { opened, open } = gate();
    await publishAll(queue, channel, range(300));
    const attempts = record(queue, channel, { process: (number) => number === 200 && opened });
    await untilAttempts(attempts, 201);
    await until(async () => (await heldEntries(client, channel)).length === 1, 'one held entry');
    open();
  });

  it('QUEUE_LEASE', async (t) => {
    const { queue, channel } = await configured(t, { QUEUE_LEASE: ' 2500 ' });
    const { opened, open } = gate();
    await queue.publish(channel, 1);
    await untilAttempts(record(queue, channel, { process: () => opened }), 1);
    assert.equal((await queue.stats(channel)).consumers[0].lease, 2500);
    open();
  });

  it('QUEUE_FOREIGN_LEASE', async (t) => {
    const { queue, channel } = await configured(t, { QUEUE_LEASE: '1000', QUEUE_FOREIGN_LEASE: ' 1000' });
    await queue.publish(channel, 'abandoned');
    await client.xGroupCreate(channel, GROUP, '0');
    await client.xReadGroup(GROUP, 'foreign', { key: channel, id: '>' });
    const attempts = record(queue, channel);
    await untilAttempts(attempts, 1);
    assert.equal(attempts[0].context.deliveries, 2);
  });

  it('QUEUE_DEADLINE', async (t) => {
    const { queue, channel } = await configured(t, { QUEUE_DEADLINE: '100\r' });
    record(queue, channel, { process: (_, { signal }) => aborted(signal) });
    await queue.publish(channel, 1, { timeout: 3_600_000 });
    assert.match((await untilDead(queue, channel, 1))[0].error, /deadline/);
  });

  it('QUEUE_MAX_DELIVERIES', async (t) => {
    const { queue, channel } = await configured(t, { QUEUE_LEASE: '1000', QUEUE_MAX_DELIVERIES: ' 1 ' });
    const holder = startUserProgram(t, 'holder', [redis.url, channel]);
    await queue.publish(channel, 'poison');
    await holder.untilPrinted('poison');
    await holder.kill();
    const attempts = record(queue, channel);
    const [{ content, reason }] = await untilDead(queue, channel, 1);
    assert.deepEqual([content, reason, attempts.length], ['poison', 'crashed', 0]);
  });

  it('QUEUE_PUBLISH_TIMEOUT', async (t) => {
    const server = await redisForTest(t);
    const { queue, channel } = await configured(t, { QUEUE_PUBLISH_TIMEOUT: ' 321' }, { url: server.url });
    await server.stop();
    await assert.rejects(queue.publish(channel, 1), queueError('PUBLISH_TIMEOUT', '321'));
  });

  it('QUEUE_WAIT_REPLICAS', async (t) => {
    const { queue, channel } = await configured(t, {
      QUEUE_WAIT_REPLICAS: '1 ',
      QUEUE_PUBLISH_TIMEOUT: '300',
    });
    await assert.rejects(queue.publish(channel, 1), queueError('PUBLISH_TIMEOUT'));
    await until(async () => /replica/.test((await queue.health()).error), 'the replicas to be named');
  });
});
