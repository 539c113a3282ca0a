import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { RESP_TYPES } from 'redis';
import { fail, namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { keyOf } from '../support/redis.mjs';
import { CHANNEL, leasesPass, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

const NOT_UTF8 = Buffer.from([0x22, 0xff, 0xc0, 0x22]);
const AS_BYTES = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };

const pairsOf = (fields) =>
  range(fields.length / 2).map((index) =>
    [fields[2 * index], fields[2 * index + 1]].map((part) => Buffer.from(part).toString('hex')).join('='),
  );

/** Puts an entry with these fields between two good messages, and consumes all three. */
async function consumeAround(t, fields, event) {
  const stage = await scenario(t);
  await stage.publish(['before']);
  await stage.redis.client.sendCommand(['XADD', CHANNEL, '*', ...fields]);
  await stage.publish(['after']);
  const attempts = record(await stage.queue(), CHANNEL, event);
  await stage.emptied();
  return { stage, attempts, dead: await stage.operator.deadLetters(CHANNEL) };
}

describe('a foreign entry', { concurrency: 4 }, () => {
  const malformed = {
    'broken JSON': ['content', '{"a":', 'options', '{}'],
    'text after the JSON': ['content', '{} {}', 'options', '{}'],
    'empty content': ['content', '', 'options', '{}'],
    'content that is not UTF-8': ['content', NOT_UTF8, 'options', '{}'],
    'no content': ['options', '{}', 'body', 'hello'],
    'a field name that is not UTF-8': [NOT_UTF8, 'value'],
    'broken options': ['content', '1', 'options', '{maxRetries'],
    'options that are not UTF-8': ['content', '1', 'options', NOT_UTF8],
    'a thousand fields and no content': range(1000).flatMap((index) => [`field ${index}`, `${index}`]),
  };
  for (const [fault, fields] of Object.entries(malformed)) {
    it(`with ${fault} becomes a malformed dead letter with its fields intact`, async (t) => {
      const { stage, attempts, dead } = await consumeAround(t, fields);

      assert.deepEqual(namesOf(attempts), ['before', 'after']);
      assert.deepEqual(
        dead.map(({ reason }) => reason),
        ['malformed'],
      );
      assert.notEqual(dead[0].error, '');
      const readAll = ['XRANGE', keyOf(CHANNEL, 'deadletter'), '-', '+'];
      const [[, stored]] = await stage.redis.client.sendCommand(readAll, AS_BYTES);
      const kept = new Set(pairsOf(stored));
      assert.deepEqual(
        pairsOf(fields).filter((pair) => !kept.has(pair)),
        [],
      );
    });
  }

  it('with more fields than Lua can unpack becomes a dead letter all the same', async (t) => {
    const fields = range(6000).flatMap((index) => [`field ${index}`, 'value']);

    const { attempts, dead } = await consumeAround(t, ['content', '{broken', ...fields]);

    assert.deepEqual(namesOf(attempts), ['before', 'after']);
    assert.deepEqual([dead.length, dead[0].reason, dead[0].content], [1, 'malformed', '{broken']);
  });

  it("cannot pass its own fields off as the dead letter's reason", async (t) => {
    const { dead } = await consumeAround(t, ['reason', 'overflow', 'error', 'forged', 'content', '{broken']);

    assert.equal(dead[0].reason, 'malformed');
    assert.notEqual(dead[0].error, 'forged');
  });

  const usable = {
    'no options': [],
    'unknown fields': ['options', '{}', 'colour', NOT_UTF8],
    'options of the wrong types': ['options', '{"maxRetries":"many","retried":[],"timeout":{},"backoff":7}'],
    'options out of range': ['options', '{"maxRetries":-1,"retried":-5,"timeout":1e300}'],
    'bookkeeping that makes no sense': ['options', '{}', 'crashes', 'lots', 'traceparent', NOT_UTF8],
  };
  for (const [oddity, fields] of Object.entries(usable)) {
    it(`with ${oddity} runs once, with the defaults`, async (t) => {
      const { attempts, dead } = await consumeAround(t, ['content', '{"name":"odd"}', ...fields], {
        process: ({ name }, { signal }) => name === 'odd' && !signal.aborted && fail(),
      });

      assert.deepEqual(namesOf(attempts), ['before', 'odd', 'after']);
      assert.deepEqual([attempts[1].context.retried, attempts[1].context.deliveries], [0, 1]);
      assert.deepEqual([dead.length, dead[0].reason], [1, 'failed']);
      assert.match(dead[0].error, /the handler failed/);
    });
  }

  it('nested 100,000 deep reaches the handler', async (t) => {
    const { attempts, dead } = await consumeAround(t, ['content', '['.repeat(100_000) + ']'.repeat(100_000)]);

    assert.deepEqual([attempts.length, Array.isArray(attempts[1].message), dead], [3, true, []]);
  });
});

describe('a key of another type', { concurrency: true }, () => {
  const backsOff = {
    options: { maxRetries: 1, backoff: { type: 'fixed', delay: 60_000 } },
    count: 'delayed',
  };
  const outcomes = {
    deadletter: { options: {}, count: 'dead' },
    'queue-due': backsOff,
    'queue-bodies': backsOff,
  };
  for (const [suffix, { options, count }] of Object.entries(outcomes)) {
    it(`in place of ${suffix} loses no failed message, and holds up no other`, async (t) => {
      const { send, publish, queue, operator, length } = await scenario(t);
      await publish(['failing', 'good'], options);
      await send('SET', keyOf(CHANNEL, suffix), 'not ours');
      const attempts = record(await queue(), CHANNEL, {
        process: ({ name }) => name === 'failing' && fail(),
      });

      await untilAttempts(attempts, 2);
      await until(async () => (await length()) <= 1, 'the good message is acknowledged');
      await leasesPass(0.5);
      assert.equal(await length(), 1);

      await send('DEL', keyOf(CHANNEL, suffix));
      await until(async () => (await operator.stats(CHANNEL))[count] === 1, 'the outcome is written');
    });
  }
});
