// What becomes of the typed channel's features when Digiforce's original adapter shares the channel.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { connectQueue, queueError } from '../support/queue.mjs';
import { redisForFile, uniqueChannel } from '../support/redis.mjs';
import { ReferenceAdapter } from '../support/reference.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

const { url } = await redisForFile();

async function open(t) {
  const original = new ReferenceAdapter({ url, instanceId: 'original' });
  t.after(() => original.close());
  await original.connect();
  const [queue, name] = [await connectQueue(t, { url }), uniqueChannel()];
  return { original, queue, name, channel: queue.channel(name) };
}

const RULES = {
  'a concurrency': (channel) => channel.configure({ concurrency: 5 }),
  'a rate': (channel) => channel.configure({ rate: { max: 5, per: 1000 } }),
  'settings for all groups': (channel) => channel.configure({ groups: { concurrency: 2 } }),
  'settings for one group': (channel) => channel.configure({ concurrency: 2 }, { group: 'a' }),
  'a grouped message': (channel) => channel.publish(1, { group: 'a' }),
};

describe('the original', { concurrency: true }, () => {
  it('runs the plain messages, and leaves those with a group or priority', async (t) => {
    const { original, queue, name, channel } = await open(t);
    for (const message of ['a1', 'a2']) await channel.publish(message, { group: 'a' });
    await channel.publish('urgent', { priority: 1 });
    await channel.publish('plain');
    const theirs = record(original, name, { concurrency: 10 });
    await untilAttempts(theirs, 1);
    const ours = record(queue, name);
    await channel.settled({ timeout: 20_000 });
    assert.deepEqual([messagesOf(theirs), messagesOf(ours)], [['plain'], ['urgent', 'a1', 'a2']]);
  });

  it('runs a message with an id, which is then free, but keeps no outcome', async (t) => {
    const { original, name, channel } = await open(t);
    await channel.publish('own', { id: 'job', keep: HOUR });
    const theirs = record(original, name);
    await assert.rejects(channel.result('job', { timeout: 20_000 }), queueError('NOT_FOUND'));
    assert.deepEqual(messagesOf(theirs), ['own']);
    assert.equal((await channel.publish('again', { id: 'job' })).duplicate, false);
  });

  for (const [rule, addRule] of Object.entries(RULES)) {
    it(`is marked in stats for ignoring ${rule}`, async (t) => {
      const { original, name, channel } = await open(t);
      await original.publish(name, 'makes it a consumer');
      record(original, name);
      const consumer = async () => (await channel.stats()).consumers.find((each) => each.name === 'original');
      assert.equal((await until(consumer, 'the consumer')).ignoresLimits, undefined);
      await addRule(channel);
      assert.equal((await consumer()).ignoresLimits, true);
    });
  }
});
