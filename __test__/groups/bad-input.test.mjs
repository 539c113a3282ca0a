import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { callFor, serverForFile } from '../support/channel.mjs';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { openChannels, queueError } from '../support/queue.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await serverForFile();
const BAD_GROUPS = ['', 'x'.repeat(1025), 'é'.repeat(513), 'half \ud800', 7, true, ['a'], { name: 'a' }];

async function assertNothingStored(channel) {
  assert.deepEqual(await callFor(redis, channel, 'KEYS', `*${channel.name}*`), []);
}

describe('is refused by name, with nothing stored:', { concurrency: true }, () => {
  it('a group that is empty, too long or not text', async (t) => {
    const [channel] = await openChannels(t, redis);
    const isNamed = queueError('INVALID_OPTION', /group/);
    for (const group of BAD_GROUPS) {
      await assert.rejects(channel.publish(1, { group }), isNamed);
      await assert.rejects(channel.pause({ group }), isNamed);
      await assert.rejects(channel.resume({ group }), isNamed);
      await assert.rejects(channel.configure({ concurrency: 2 }, { group }), isNamed);
    }
    await assertNothingStored(channel);
  });

  it('a missing group, which must not mean the whole channel', async (t) => {
    const [channel] = await openChannels(t, redis);
    for (const scope of [{}, { group: undefined }, { group: null }, { grop: 'a' }, 'a']) {
      await assert.rejects(channel.pause(scope), /gro/);
      await assert.rejects(channel.configure({ concurrency: 2 }, scope), /gro/);
    }
    await assertNothingStored(channel);
  });

  it('a priority that is out of range or not whole', async (t) => {
    const [channel] = await openChannels(t, redis);
    const isNamed = queueError('INVALID_OPTION', /priority/);
    for (const priority of [1001, -1001, 0.5, NaN, Infinity, 2 ** 53, 'high', true, [1], 1n]) {
      await assert.rejects(channel.publish(1, { priority }), isNamed, String(priority));
      assert.throws(() => channel.queue.channel(channel.name, { priority }), isNamed, String(priority));
    }
    await assertNothingStored(channel);
  });

  it('a limit of zero, an incomplete rate, and settings that contradict each other', async (t) => {
    const [channel] = await openChannels(t, redis);
    for (const [limits, name] of [
      [{ rate: { max: 0, per: 1000 } }, /max/],
      [{ rate: { max: 1, per: 0 } }, /per/],
      [{ rate: { max: 1, per: 1000, burst: 0 } }, /burst/],
      [{ rate: { max: 1 } }, /per/],
      [{ rate: 0 }, /rate/],
      [{ concurrency: 0 }, /concurrency/],
      [{ concurrency: 1.5 }, /concurrency/],
      [{ concurrency: NaN }, /concurrency/],
      [{ maxLen: -1 }, /maxLen/],
    ]) {
      const isNamed = queueError('INVALID_OPTION', name);
      await assert.rejects(channel.configure(limits), isNamed);
      await assert.rejects(channel.configure({ groups: limits }), isNamed);
      await assert.rejects(channel.configure(limits, { group: 'a' }), isNamed);
    }
    for (const [settings, name] of [
      [{ groups: { onDead: 'stop' } }, /onDead/],
      [{ concurrency: 2, groups: { concurrency: 3 } }, /groups\.concurrency/],
      [{ maxLen: 2, groups: { maxLen: 3 } }, /groups\.maxLen/],
    ])
      await assert.rejects(channel.configure(settings), queueError('INVALID_OPTION', name));
    await assertNothingStored(channel);

    await channel.configure({ groups: { concurrency: 3 } });
    await assert.rejects(
      channel.configure({ concurrency: 2 }),
      queueError('INVALID_OPTION', /groups\.concurrency/),
    );
    assert.deepEqual(await channel.settings(), { groups: { concurrency: 3 } });
  });

  it('a RetryLater with a bad time or scope', () => {
    for (const ms of [-1, NaN, Infinity, 1e15, '5', undefined, null, 5n, Object.create(null)])
      assert.throws(() => new RetryLater(ms), queueError('INVALID_ARGUMENT', /milliseconds/));
    for (const options of [{ scope: 'all' }, { scope: null }, { scop: 'group' }, 'group', 7, true])
      assert.throws(() => new RetryLater(5, options), queueError('INVALID_OPTION', /scope/));
  });
});

it('the name of a group is any text, and no two are taken for one', async (t) => {
  const [channel] = await openChannels(t, redis);
  const groups = [
    'a',
    'aw',
    'ap',
    'ar',
    'a ',
    'a\0',
    'a\0b',
    '\0',
    ' ',
    '\n',
    '!',
    '0000',
    '00001000',
    '0001a',
  ];
  groups.push(
    '{a}',
    '}{',
    'a:b',
    '%s%d',
    '[a',
    '(a',
    '-',
    '+',
    '"\\',
    '1 2 3 4',
    '__proto__',
    'é',
    '😀',
    '\uffff',
  );
  groups.push('x'.repeat(1023), 'x'.repeat(1024), 'é'.repeat(512));
  for (const turn of [1, 2])
    await Promise.all(groups.map((group) => channel.publish([group, turn], { group })));
  await channel.pause({ group: 'a' });
  await channel.configure({ concurrency: 2 }, { group: 'a\0' });

  const held = gate();
  const starts = recordStarts([channel], {
    concurrency: 100,
    process: ([name], { group }) => (assert.equal(group, name), held.opened),
  });
  await untilAttempts(starts, groups.length);
  const active = Object.fromEntries(
    groups.map((group) => [group, group === 'a' ? 0 : group === 'a\0' ? 2 : 1]),
  );
  assert.deepEqual(
    Object.fromEntries((await channel.groups()).map((row) => [row.group, row.active])),
    active,
  );
  held.open();
  await channel.resume({ group: 'a' });
  await until(async () => (await channel.groups()).length === 0, 'all groups end');
  for (const group of groups)
    assert.deepEqual(
      starts.filter(([name]) => name === group).map(([, turn]) => turn),
      [1, 2],
    );
  assert.equal((await channel.stats()).dead, 0);
});
