// No key has a time to live, so Redis forgets nothing by itself.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { channelsForFile } from '../support/channel.mjs';
import { recordStarts } from '../support/handlers.mjs';
import { LASTING } from '../support/leftovers.mjs';
import { keyOf } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const open = await channelsForFile();
const LIFE = 3000;

// A receipt lasts for over a minute, which this takes off.
const AGE_RECEIPTS = `
  local receipts = redis.call('HGETALL', KEYS[1])
  for at = 1, #receipts, 2 do
    local ending, rest = string.match(receipts[at + 1], '^(%d+)(.*)')
    redis.call('HSET', KEYS[1], receipts[at], ending - ARGV[1] .. rest)
    redis.call('ZINCRBY', KEYS[2], -ARGV[1], 'r' .. receipts[at])
  end`;

it('receipts, outcomes, ids, dedupe keys and rates all go once their time is over', async (t) => {
  const { channel, call, nothingLeft } = await open(t, { keep: LIFE }, { publishTimeout: 5000 });
  const key = (end) => keyOf(channel.name, `queue-${end}`);
  await channel.configure({ groups: { rate: { max: 1, per: LIFE } } });
  const dedupe = { key: 'once', ttl: LIFE };
  const kinds = [{}, { id: 'job' }, { dedupe }, { group: 'a' }, { priority: 1 }, { delay: 1 }];
  const published = await Promise.all(kinds.map((options) => channel.publish(1, options)));
  published.push(await channel.publish(1, { id: 'cancelled', delay: LIFE }));
  await channel.cancel('cancelled');
  recordStarts(channel);
  await Promise.all(published.slice(0, -1).map(({ id }) => channel.result(id)));
  const expiring = ['receipts', 'outcomes', 'names', 'rates', 'expiries'].map(key);
  assert.equal(await call('EXISTS', ...expiring), expiring.length);

  await channel.configure({ groups: null });
  await nothingLeft();
  let left;
  await until(
    async () => {
      await call('EVAL', AGE_RECEIPTS, '2', key('receipts'), key('expiries'), '65000');
      left = (await call('KEYS', `*${channel.name}*`)).filter((name) => !LASTING.test(name));
      return left.length === 0;
    },
    () => `${left} to go`,
  );
  for (const { id } of published) assert.equal(await channel.status(id), null);
  assert.equal((await channel.publish(1, { dedupe })).duplicate, false);
});
