import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { countsOf } from '../support/inspect.mjs';
import { assertSameMembers, idsOf, range } from '../support/lists.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue, openChannel, publishAll } from '../support/queue.mjs';
import { keysOfChannel, redisForFile, storedMessages, uniqueChannel } from '../support/redis.mjs';
import { addAsOriginal, holdAsOriginal, makeDeadLetters } from '../support/states.mjs';
import { HOUR } from '../support/times.mjs';

const redis = await redisForFile();
const { url, client } = redis;
/** More than one script takes. */
const ASKED = range(260);
const NEWCOMERS = ['new-0', 'new-1'];

/** How messages get to each place, and how to list it. */
const PLACES = {
  dead: {
    // With stacks, a list would come in several pieces, and each would count as a reply.
    fill: (_, channel) => makeDeadLetters(url, channel, ASKED, () => 'no'),
    // A consumer would also take what has been replayed.
    add: (_, channel, name) =>
      client.xAdd(`{${channel}}:deadletter`, '*', { content: JSON.stringify(name), options: '{}' }),
    list: (queue, channel) => queue.deadLetters(channel, { limit: 1000 }),
  },
  delayed: {
    fill: (queue, channel) => publishAll(queue, channel, ASKED, { delay: 2 * HOUR }),
    // One is due before those that were there, and one after.
    add: (queue, channel, name, index) => queue.publish(channel, name, { delay: (1 + 2 * index) * HOUR }),
    list: (queue, channel) => queue.delayed(channel, { limit: 1000 }),
  },
  held: {
    async fill(_, channel) {
      await addAsOriginal(client, channel, ASKED.length);
      await holdAsOriginal(client, channel, 'holder', ASKED.length);
    },
    add: () => {},
    list: (queue, channel) => queue.pending(channel, { limit: 1000 }),
  },
};

const CHANGES = [
  { name: 'purge', place: 'dead', result: ASKED.length, waiting: [] },
  { name: 'replay', place: 'dead', result: { replayed: ASKED.length, remaining: 0 }, waiting: ASKED },
  { name: 'removeDelayed', place: 'delayed', result: ASKED.length, waiting: [] },
  { name: 'runDelayed', place: 'delayed', result: ASKED.length, waiting: ASKED },
  { name: 'requeue', place: 'held', result: ASKED.length, waiting: ASKED },
];

/** A script that Redis does not know yet has not run, so that reply is not counted. */
function loseReply(proxy, nth) {
  let replies = 0;
  const test = (text) => !text.startsWith('-NOSCRIPT') && ++replies === nth;
  return proxy.loseReply({ reply: { test }, silently: true });
}

/** Resolves to whether the change had that many replies. Once it has begun to act, more messages arrive. */
async function loseNthReply(t, { name, place, result, waiting }, choose, nth) {
  const { fill, add, list } = PLACES[place];
  const [{ queue, channel }, proxy] = [await openChannel(t, redis), await proxyForTest(t, url)];
  const operator = await connectQueue(t, { url: proxy.url });
  await fill(queue, channel);
  const ids = choose(await list(queue, channel));
  const before = countsOf(await queue.stats(channel));

  const lost = loseReply(proxy, nth);
  const changing = operator[name](channel, ids);
  const isLost = await Promise.race([lost.then(() => true), changing.then(() => false)]);
  const hasBegun = JSON.stringify(countsOf(await queue.stats(channel))) !== JSON.stringify(before);
  const newcomers = hasBegun && place !== 'held' ? NEWCOMERS : [];
  for (const [index, newcomer] of newcomers.entries()) await add(queue, channel, newcomer, index);
  proxy.restore();

  assert.deepEqual(await changing, result, `with reply ${nth} lost`);
  assert.deepEqual(
    (await list(queue, channel)).map(({ content }) => content),
    newcomers,
  );
  assertSameMembers(await storedMessages(client, channel), waiting);
  await Promise.all([queue.close(), operator.close()]);
  return isLost;
}

describe('whichever reply is lost, a change is made once and counted', { concurrency: 3 }, () => {
  for (const change of CHANGES) {
    const choices = { 'by id': idsOf, ...(change.name !== 'requeue' && { 'of all': () => ({ all: true }) }) };
    for (const [how, choose] of Object.entries(choices)) {
      it(`${change.name} ${how}`, async (t) => {
        let nth = 1;
        while (await loseNthReply(t, change, choose, nth)) nth += 1;
        assert.ok(nth > 1);
      });
    }
  }
});

it('a pause whose reply is lost does not undo a later resume', async (t) => {
  const [{ queue, channel }, proxy] = [await openChannel(t, redis), await proxyForTest(t, url)];
  const operator = await connectQueue(t, { url: proxy.url });

  const lost = loseReply(proxy, 1);
  const pausing = operator.pause(channel);
  await lost;
  assert.equal((await queue.stats(channel)).paused, true);
  await queue.resume(channel);
  proxy.restore();
  await pausing;

  assert.equal((await queue.stats(channel)).paused, false);
});

it('a change leaves no key behind for longer than a minute', async (t) => {
  const [queue, channel] = [await connectQueue(t, { url }), uniqueChannel()];
  await makeDeadLetters(url, channel, range(3));
  const before = await keysOfChannel(client, channel);

  await queue.purge(channel, { all: true });

  for (const key of await keysOfChannel(client, channel)) {
    if (before.includes(key)) continue;
    const life = await client.pTTL(key);
    assert.ok(life > 0 && life <= 60_000, `${key} lives for ${life} ms`);
  }
});
