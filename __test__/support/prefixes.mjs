// Adapters whose prefixes and channels are as easy to confuse as can be, on one server.
import assert from 'node:assert/strict';
import { fail, messagesOf, record } from './handlers.mjs';
import { untilDead } from './inspect.mjs';
import { contentsOf } from './lists.mjs';
import { connectQueue } from './queue.mjs';
import { HOUR } from './times.mjs';

/** Each prefix with its channels. Joined, several give the same text. */
const NEIGHBOURS = [
  ['', ['jobs', 'app:jobs', 'app:eu:jobs', 'app:{eu}jobs', 'app:{jobs}']],
  ['app:', ['jobs', 'eu:jobs', '{eu}jobs', 'a}b']],
  ['app:eu:', ['jobs']],
  ['a*', ['jobs']],
  ['[a]?\\é', ['jobs']],
];

/** Gives the channel each kind of key, with `label` in all that it stores. */
async function fill(queue, name, label) {
  const channel = queue.channel(name);
  const attempts = record(queue, name, { process: (message) => (message.dies ? fail() : label) });
  assert.equal((await channel.publish({ label }, { id: 'same', keep: HOUR })).duplicate, false);
  assert.equal(await channel.result('same'), label);
  await channel.publish({ label, dies: true }, { dedupe: { key: 'same', ttl: HOUR } });
  await untilDead(queue, name, 1);
  await channel.unsubscribe();
  await channel.publish({ label });
  await channel.publish({ label }, { debounce: { key: 'same', wait: HOUR } });
  await channel.configure({ maxLen: 100 + label });
  await (label % 2 ? channel.pause() : channel.resume());
  return attempts;
}

/** Runs them all at once, and asserts that each sees its own channels and messages, and no others. */
export async function assertNeighboursApart(t, url) {
  const queues = await Promise.all(NEIGHBOURS.map(([prefix]) => connectQueue(t, { url, prefix })));
  const all = NEIGHBOURS.flatMap(([, names], index) => names.map((name) => ({ queue: queues[index], name })));
  const attempts = await Promise.all(all.map(({ queue, name }, label) => fill(queue, name, label)));

  for (const [label, { queue, name }] of all.entries()) {
    const channel = queue.channel(name);
    const contents = async (list) => contentsOf(await channel[list]());
    assert.deepEqual(messagesOf(attempts[label]), [{ label }, { label, dies: true }]);
    assert.deepEqual(await contents('deadLetters'), [{ label, dies: true }]);
    assert.deepEqual([await contents('waiting'), await contents('delayed')], [[{ label }], [{ label }]]);
    assert.equal(await channel.result('same'), label);
    assert.deepEqual(await channel.settings(), { maxLen: 100 + label });
    assert.equal((await channel.stats()).paused, label % 2 === 1);
  }
  for (const [index, [, names]] of NEIGHBOURS.entries()) {
    assert.deepEqual((await queues[index].channels()).toSorted(), names.toSorted());
  }
}
