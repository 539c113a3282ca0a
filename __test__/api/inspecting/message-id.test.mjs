import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { runCommand } from '../../support/command.mjs';
import { fail, record, untilAttempts } from '../../support/handlers.mjs';
import { untilDead, untilStats } from '../../support/inspect.mjs';
import { contentsOf, idsOf, range } from '../../support/lists.mjs';
import { openChannel, queueError } from '../../support/queue.mjs';
import { addEntry, redisForFile, storedMessages } from '../../support/redis.mjs';
import { makeDeadLetters } from '../../support/states.mjs';
import { HOUR } from '../../support/times.mjs';
import { aborted } from '../../support/wait.mjs';

const redis = await redisForFile();
const { url, client } = redis;
const NAMES = ['a', 'b', 'c', 'd'];

/** Resolves to the messageIds by name. Each has failed once, so none still has its first entry. */
async function failOnce(queue, channel, options, then = fail) {
  const enqueue = async (name) => [name, (await queue.enqueue(channel, name, options)).id];
  const messageIds = Object.fromEntries(await Promise.all(NAMES.map(enqueue)));
  const attempts = record(queue, channel, {
    concurrency: NAMES.length,
    process: (_, context) => (context.retried === 0 ? fail() : then(context)),
  });
  return { attempts, ...messageIds };
}

async function run(code, ...args) {
  const result = await runCommand(args, { url });
  assert.equal(result.code, code, `${args.join(' ')}: ${result.stdout}${result.stderr}`);
  return result;
}

describe('a messageId', { concurrency: true }, () => {
  test('is never the id of a dead letter', async (t) => {
    const { channel } = await openChannel(t, redis);
    const letters = await makeDeadLetters(url, channel, range(50));
    // A messageId is an entry id, whose sequence number counts the entries of one millisecond.
    assert.deepEqual(
      idsOf(letters).filter((id) => Number(id.split('-')[1]) < 1_000_000_000),
      [],
    );
    assert.equal(new Set(letters.flatMap(({ id, messageId }) => [id, messageId])).size, 100);
  });

  test('finds its dead letter, however many stand before it', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const letters = await makeDeadLetters(url, channel, range(300));
    const [shown, purged, replayed, twice] = letters.slice(-4);

    const { stdout } = await run(0, 'dead', 'show', channel, shown.messageId, '--json');
    assert.deepEqual(JSON.parse(stdout), { ...shown, options: {} });
    assert.equal(await queue.purge(channel, [purged.messageId, letters[0].id]), 2);
    assert.equal(await queue.purge(channel, [purged.messageId]), 0);
    assert.deepEqual(await queue.replay(channel, [replayed.messageId]), { replayed: 1, remaining: 0 });
    assert.deepEqual(await queue.replay(channel, [twice.messageId, twice.id]), { replayed: 1, remaining: 0 });

    assert.deepEqual(await storedMessages(client, channel), [replayed.content, twice.content]);
    assert.deepEqual(await queue.deadLetters(channel, { limit: 1000 }), letters.slice(1, -3));
  });

  test('finds the dead letter of a message that was published with a delay', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const { a, b } = await failOnce(queue, channel, { delay: 1 });
    await untilDead(queue, channel, NAMES.length);
    await queue.drain();

    await run(0, 'dead', 'replay', channel, a);
    assert.equal(await queue.purge(channel, [b]), 1);

    assert.deepEqual(await storedMessages(client, channel), ['a']);
    assert.deepEqual(contentsOf(await queue.deadLetters(channel)).toSorted(), ['c', 'd']);
  });

  test('finds a retry that waits out its backoff', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const backoff = { type: 'fixed', delay: HOUR };
    const { attempts, a, b, c, d } = await failOnce(queue, channel, { delay: 1, maxRetries: 1, backoff });
    await untilAttempts(attempts, NAMES.length);
    await untilStats(queue, channel, { delayed: NAMES.length });
    await queue.drain();

    assert.equal(await queue.runDelayed(channel, [b]), 1);
    assert.equal(await queue.removeDelayed(channel, [c]), 1);
    assert.deepEqual(contentsOf(await queue.delayed(channel)).toSorted(), ['a', 'd']);
    await run(0, 'delayed', 'remove', channel, a, '--yes');
    await run(0, 'delayed', 'run', channel, d);

    assert.deepEqual(await storedMessages(client, channel), ['b', 'd']);
    assert.deepEqual(await queue.delayed(channel), []);
  });

  test('that two dead letters share is refused, naming both', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const twin = { content: '1', options: '{}', messageId: '7-7' };
    await Promise.all([addEntry(client, channel, twin), addEntry(client, channel, twin)]);
    record(queue, channel, { process: fail });
    const [first, second] = idsOf(await untilDead(queue, channel, 2));

    const namesBoth = new RegExp(`${first}.*${second}|${second}.*${first}`);
    await assert.rejects(queue.purge(channel, [first, '7-7']), queueError('INVALID_ARGUMENT', namesBoth));

    assert.equal((await queue.stats(channel)).dead, 2);
  });

  test('finds a held retry', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    const hang = ({ signal }) => aborted(signal);
    const { attempts, b, c } = await failOnce(queue, channel, { maxRetries: 1, timeout: HOUR }, hang);
    await untilAttempts(attempts, 2 * NAMES.length);
    const held = await queue.pending(channel);

    assert.equal(await queue.requeue(channel, [b]), 1);
    await run(0, 'requeue', channel, c);

    const stillHeld = new Set(idsOf(await queue.pending(channel)));
    const moved = held.filter(({ id }) => !stillHeld.has(id)).map(({ messageId }) => messageId);
    assert.deepEqual(moved.toSorted(), [b, c].toSorted());
  });
});
