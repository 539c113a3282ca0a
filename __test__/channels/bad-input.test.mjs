import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { briefStatus } from '../support/inspect.mjs';
import { createQueue, openTyped, queueError } from '../support/queue.mjs';
import { keysOfChannel, redisForFile } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';

const redis = await redisForFile();
const TOO_LONG = 'é'.repeat(513);
const HALF_A_CHARACTER = '\ud83d';
const cyclic = {};
cyclic.self = cyclic;

/** Each case is an input, and what its refusal must say. None may leave a key in Redis. */
async function assertRefused(channel, code, call, cases) {
  for (const [input, ...patterns] of cases) {
    await assert.rejects(async () => call(input), queueError(code, ...patterns), inspect(input));
  }
  assert.deepEqual(await keysOfChannel(redis.client, channel.name), []);
}

describe('a typed channel refuses by name', { concurrency: true }, () => {
  it('a wrong name or option of its own, at once and before connect', (t) => {
    const queue = createQueue(t, { url: redis.url });
    for (const [options, ...patterns] of [
      [{ maxRetrys: 3 }, 'maxRetrys', 'did you mean maxRetries?'],
      [{ attempts: 3 }, 'did you mean maxRetries?'],
      [{ shema: {} }, 'did you mean schema?'],
      [{ delay: 5 }, 'unknown option delay'],
      [{ maxRetries: -1 }, 'maxRetries'],
      [{ timeout: '5s' }, 'timeout'],
      [{ keep: Infinity }, 'keep'],
      [{ backoff: { type: 'fixed', delai: 5 } }, 'did you mean backoff.delay?'],
      [{ schema: (message) => message }, 'Standard Schema'],
      ['fast', 'must be an object'],
    ]) {
      assert.throws(() => queue.channel('mail', options), queueError('INVALID_OPTION', ...patterns));
    }
    for (const name of ['', undefined, 7, TOO_LONG, HALF_A_CHARACTER]) {
      assert.throws(() => queue.channel(name), queueError('INVALID_ARGUMENT', 'channel'));
    }
  });

  it('a wrong option of publish', async (t) => {
    const { channel } = await openTyped(t, redis);
    await assertRefused(channel, 'INVALID_OPTION', (options) => channel.publish(1, options), [
      [{ dealy: 5 }, 'did you mean delay?'],
      [{ jobId: 'a' }, 'did you mean id?'],
      [{ removeOnComplete: false }, 'did you mean keep?'],
      [{ customer: 7 }, 'unknown option customer', 'data'],
      [{ retried: 1 }, 'unknown option retried'],
      [{ traceparent: 'x' }, 'unknown option traceparent'],
      [[], 'must be an object'],
      [{ maxRetries: 1.5 }, 'maxRetries'],
      [{ timeout: -1 }, 'timeout'],
      [{ delay: NaN }, 'delay'],
      [{ keep: true }, 'keep'],
      [{ keep: -1 }, 'keep'],
      [{ id: '' }, 'id', '1024'],
      [{ id: TOO_LONG }, 'id', '1024'],
      [{ id: 7 }, 'id'],
      [{ id: HALF_A_CHARACTER }, 'id'],
      [{ dedupe: { key: '', ttl: 5 } }, 'dedupe.key'],
      [{ debounce: 5 }, 'debounce'],
      [{ debounce: { key: '', wait: 5 } }, 'debounce.key'],
      [{ debounce: { key: TOO_LONG, wait: 5 } }, 'debounce.key'],
      [{ debounce: { key: 'a' } }, 'debounce.wait'],
      [{ debounce: { key: 'a', wait: 5, maxwait: 9 } }, 'did you mean debounce.maxWait?'],
      [{ debounce: { key: 'a', wait: 5 }, id: 'b' }, 'debounce', 'with id'],
      [{ debounce: { key: 'a', wait: 5 }, delay: 9 }, 'debounce', 'with delay'],
      [{ data: 'text' }, 'data'],
      [{ data: new Map() }, 'data'],
      [{ data: cyclic }, 'data'],
      [{ data: { maxRetries: 9 } }, 'data', 'maxRetries'],
    ]);
  });

  it('a message that JSON would lose', async (t) => {
    const { channel } = await openTyped(t, redis);
    await assertRefused(channel, 'INVALID_MESSAGE', (message) => channel.publish(message), [
      [undefined, 'undefined'],
      [1n, 'BigInt'],
      [cyclic, 'circular'],
      [Promise.resolve(1), 'await'],
      [new Map([[1, 2]]), 'Map'],
    ]);
  });

  it('a wrong event, and stays free for a right one', async (t) => {
    const { channel } = await openTyped(t, redis);
    const process = () => {};
    await assertRefused(channel, 'INVALID_OPTION', (event) => channel.subscribe(event), [
      [{ process, concurency: 5 }, 'did you mean concurrency?'],
      [{ proces: process }, 'did you mean process?'],
      [{ process, concurrency: -1 }, 'concurrency'],
    ]);
    await assertRefused(channel, 'INVALID_ARGUMENT', (event) => channel.subscribe(event), [
      [undefined, 'process'],
      [process, 'process'],
      [{ process, idle: async () => true }, 'idle is async'],
    ]);
    channel.subscribe({ process });
  });

  it('a wrong id or option of status, result, cancel and settled', async (t) => {
    const { channel } = await openTyped(t, redis);
    for (const method of ['status', 'result', 'cancel']) {
      const ids = ['', undefined, 7, { id: '1-0' }, TOO_LONG.repeat(2), HALF_A_CHARACTER];
      const cases = ids.map((id) => [id, 'the id must be a string']);
      await assertRefused(channel, 'INVALID_ARGUMENT', (id) => channel[method](id), cases);
    }
    await assertRefused(channel, 'INVALID_OPTION', (options) => channel.result('a', options), [
      [{ timout: 5 }, 'did you mean timeout?'],
      [{ onprogress() {} }, 'did you mean onProgress?'],
      [{ timeout: -1 }, 'timeout'],
      [{ signal: new AbortController() }, 'signal'],
      [{ onProgress: true }, 'onProgress'],
      [5000, 'must be an object'],
    ]);
    await assertRefused(channel, 'INVALID_OPTION', (options) => channel.settled(options), [
      [{ timout: 5 }, 'did you mean timeout?'],
      [{ timeout: 'soon' }, 'timeout'],
    ]);
  });

  it('a wrong setting, with the right ones beside it', async (t) => {
    const { channel } = await openTyped(t, redis);
    await assertRefused(channel, 'INVALID_OPTION', (settings) => channel.configure(settings), [
      [{ maxLen: 5, concurency: 5 }, 'did you mean concurrency?'],
      [{ limiter: { max: 1, duration: 5 } }, 'did you mean rate?'],
      [{ groups: { ondead: 'hold' } }, 'did you mean groups.onDead?'],
      [{ rate: { max: 1 } }, 'rate.per'],
      [{ maxLen: 5, concurrency: 0 }, 'concurrency'],
      [{ maxLen: NaN }, 'maxLen'],
      [{ overflow: 'spill' }, 'overflow'],
      [undefined, 'must be an object'],
    ]);
  });

  it('a scope that names no group, which must not mean the whole channel', async (t) => {
    const { channel } = await openTyped(t, redis);
    await assertRefused(channel, 'INVALID_OPTION', (scope) => channel.configure({ maxLen: 1 }, scope), [
      [{ grup: 'a' }, 'did you mean group?'],
      [{ group: undefined }, 'group'],
      [{ group: null }, 'group'],
      [{ group: '' }, 'group'],
      [{ group: TOO_LONG }, 'group'],
    ]);
  });

  it('an argument of clear, which could not narrow it', async (t) => {
    const { channel } = await openTyped(t, redis);
    const { id } = await channel.publish(1);
    await assert.rejects(channel.clear(['another']), queueError('INVALID_ARGUMENT', 'no argument'));
    assert.equal((await channel.status(id)).state, 'waiting');
  });

  it('a progress value that JSON can not hold, or past 16 KiB, and keeps the last good one', async (t) => {
    const { channel } = await openTyped(t, redis, { keep: HOUR });
    const largest = 'x'.repeat(16 * 1024 - 2);
    channel.subscribe({
      process(_, { progress }) {
        progress(largest);
        for (const value of [undefined, 1n, cyclic, new Set([1]), `${largest}x`]) {
          assert.throws(() => progress(value), queueError('INVALID_ARGUMENT', 'progress'));
        }
      },
    });
    const { id } = await channel.publish(1);
    await channel.result(id);
    assert.equal((await channel.status(id)).progress, largest);
  });

  it('a result that JSON can not hold, or past 1 MiB, and leaves its message done', async (t) => {
    const { channel } = await openTyped(t, redis, { keep: HOUR, maxRetries: 1 });
    const results = { BigInt: 1n, circular: cyclic, Map: new Map(), limit: 'x'.repeat(2 ** 20) };
    channel.subscribe({ process: (cause) => results[cause] });
    for (const cause of Object.keys(results)) {
      const { id } = await channel.publish(cause);
      await assert.rejects(channel.result(id), queueError('INVALID_RESULT', cause));
      const { error, ...status } = await briefStatus(channel, id);
      assert.deepEqual(status, { state: 'done', retried: 0 });
      assert.match(error, new RegExp(cause));
    }
  });
});
