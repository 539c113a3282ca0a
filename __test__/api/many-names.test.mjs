// `npm run bench:names` measures the memory.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { range } from '../support/lists.mjs';
import { connectQueue } from '../support/queue.mjs';
import { keyOf, redisForTest, storedMessages } from '../support/redis.mjs';

test('publishes to a great many names are stored once, in order, and leave one receipt a name', async (t) => {
  const { url, client } = await redisForTest(t);
  const queue = await connectQueue(t, { url });
  // More than the publisher keeps idle lanes for.
  const names = range(1100).map((index) => `tenant:${index}`);

  for (const round of range(2)) await Promise.all(names.map((name) => queue.publish(name, round)));

  const stored = await Promise.all(names.map((name) => storedMessages(client, name)));
  assert.deepEqual(new Set(stored.map(String)), new Set(['0,1']));
  const receipts = await Promise.all(names.map((name) => client.hLen(keyOf(name, 'queue-receipts'))));
  assert.deepEqual(new Set(receipts), new Set([1]));
});
