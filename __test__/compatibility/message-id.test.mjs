import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { runCommand } from '../servers/helpers.mjs';
import { openChannel } from '../support/queue.mjs';
import { keyOf, redisForFile } from '../support/redis.mjs';

const redis = await redisForFile();
const { url, client } = redis;

const contentsOf = (items) => items.map(({ content }) => content);

async function run(code, ...args) {
  const result = await runCommand(url, args);
  assert.equal(result.code, code, `${args.join(' ')}: ${result.stdout}${result.stderr}`);
  return result;
}

describe('an argument that fits two dead letters of the first release', { concurrency: 2 }, () => {
  /** `shared` is the id of the letter 'older', and the messageId of the letter 'newer'. */
  async function setUp(t) {
    const { queue, channel } = await openChannel(t, redis);
    const shared = '2-0';
    const add = (id, messageId, name) =>
      client.xAdd(keyOf(channel, 'deadletter'), id, {
        content: JSON.stringify(name),
        options: '{}',
        messageId,
        reason: 'failed',
        error: 'the handler failed',
      });
    await add(shared, '1-1', 'older');
    await add('3-0', shared, 'newer');
    const letters = await queue.deadLetters(channel);
    return {
      queue,
      channel,
      shared,
      letters,
      left: async () => contentsOf(await queue.deadLetters(channel)),
    };
  }

  test('is refused by the command, which names both', async (t) => {
    const { channel, shared, letters, left } = await setUp(t);
    for (const [command, ...flags] of [['purge', '--yes'], ['replay'], ['show']]) {
      const { stdout, stderr } = await run(2, 'dead', command, channel, shared, ...flags);
      assert.equal(stdout, '');
      for (const word of [letters[0].messageId, letters[1].id, '--by'])
        assert.ok(stderr.includes(word), stderr);
    }
    assert.deepEqual(await left(), ['older', 'newer']);
  });

  for (const [by, spared] of [
    ['id', 'newer'],
    ['message-id', 'older'],
  ]) {
    test(`is settled with --by ${by}`, async (t) => {
      const { channel, shared, left } = await setUp(t);
      await run(0, 'dead', 'purge', channel, shared, '--by', by, '--yes');
      assert.deepEqual(await left(), [spared]);
    });
  }

  test('is an id to a program', async (t) => {
    const { queue, channel, shared, left } = await setUp(t);
    assert.equal(await queue.purge(channel, [shared]), 1);
    assert.deepEqual(await left(), ['newer']);
  });
});
