// What JSON would silently empty or change is refused, wherever it would be stored.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { runInNewContext } from 'node:vm';
import { openChannel, queueError } from '../support/queue.mjs';
import { keysOfChannel, redisForFile, storedMessages } from '../support/redis.mjs';

const redis = await redisForFile();

class Money {
  #cents = 100;
  get cents() {
    return this.#cents;
  }
}

class Address {
  city = 'Hue';
  format() {}
}

const LOST = {
  'a Set': [new Set(['a']), /Set.*\[\.\.\.set\]/],
  'a Map with a field': [Object.assign(new Map([[1, 2]]), { a: 1 }), /Map.*fromEntries/],
  'a Promise': [Promise.resolve(1), /await it/],
  'an Error with a code': [Object.assign(new RangeError('x'), { code: 'E' }), /RangeError/],
  'a RegExp': [/a/, /RegExp/],
  'a typed array': [new Uint8Array([1]), /Uint8Array/],
  'an ArrayBuffer': [new ArrayBuffer(1), /ArrayBuffer/],
  'an iterator': [[1].values(), /data JSON does not keep/],
  // Bun gives them a `toJSON`, which keeps their data.
  ...(!('toJSON' in URLSearchParams.prototype) && {
    'search parameters': [new URLSearchParams('a=1'), /URLSearchParams/],
  }),
  'an instance with only private fields': [new Money(), /Money/],
  'an object that inherits its fields': [Object.create({ a: 1 }), /data JSON does not keep/],
  'a Set of another realm': [runInNewContext('new Set([1])'), /Set/],
  'an array used as an object': [Object.assign([1], { a: 1 }), /named keys/],
  NaN: [NaN, /NaN.*null/],
  Infinity: [-Infinity, /-Infinity.*null/],
  'a boxed NaN': [Object(NaN), /NaN/],
  'an invalid Date': [new Date('soon'), /invalid Date/],
  'a function': [() => {}, /a function/],
  'a symbol': [Symbol('a'), /a symbol/],
  'what a toJSON gives': [{ toJSON: () => new Set([1]) }, /Set/],
};

describe('a publish', { concurrency: true }, () => {
  it('refuses each such value with its path, through both interfaces, and stores nothing', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    for (const publish of [(m) => queue.publish(channel, m), (m) => queue.channel(channel).publish(m)]) {
      for (const [name, [value, cause]] of Object.entries(LOST)) {
        const refusal = queueError(
          'INVALID_MESSAGE',
          /^mails\[1\]\["reply to"\]\.all in the message is /,
          cause,
        );
        await assert.rejects(publish({ mails: [{}, { 'reply to': { all: value } }] }), refusal, name);
        await assert.rejects(publish(value), queueError('INVALID_MESSAGE', 'the message'), name);
      }
      for (const to of [['a', undefined], Object.assign(['a'], { 2: 'c' })]) {
        await assert.rejects(
          publish({ to }),
          queueError('INVALID_MESSAGE', 'to[1] in the message is undefined'),
        );
      }
    }
    assert.deepEqual(await keysOfChannel(redis.client, channel), []);
  });

  it('takes toJSON, undefined properties, and objects whose fields are their data', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const message = {
      toJSON: 'no method',
      missing: undefined,
      withToJson: [new Date(0), new URL('https://example.com/'), Buffer.from('a')],
      aMapWithToJson: Object.assign(new Map(), { toJSON: (key) => key }),
      plain: [Object.create(null), runInNewContext('({ a: {}, b: [] })'), { [Symbol('tag')]: 1 }],
      instances: [new Address(), Object('text')],
    };
    await queue.publish(channel, message);
    assert.deepEqual(await storedMessages(redis.client, channel), [JSON.parse(JSON.stringify(message))]);
  });
});

it('options, data, a schedule, progress and a result are held to the same rule', async (t) => {
  const { queue, channel: name } = await openChannel(t, redis);
  const channel = queue.channel(name, { keep: 60_000 });
  const value = { user: { roles: new Set(['admin']) } };
  const refusal = (code) => queueError(code, /^user\.roles in .* Set/);
  await assert.rejects(queue.publish(name, 1, value), refusal('INVALID_OPTION'));
  await assert.rejects(channel.publish(1, { data: value }), refusal('INVALID_OPTION'));
  await assert.rejects(channel.schedule('s', { every: 60_000, message: value }), refusal('INVALID_MESSAGE'));
  channel.subscribe({
    process(_, { progress }) {
      assert.throws(() => progress(value), refusal('INVALID_ARGUMENT'));
      return value;
    },
  });
  const { id } = await channel.publish(1);
  await assert.rejects(channel.result(id), queueError('INVALID_RESULT', /user\.roles in the result/));
});
