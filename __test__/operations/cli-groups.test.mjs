// The command on a channel with groups, priorities or limits.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { expectExit, runCommand, runJson } from '../support/command.mjs';
import { fail } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { connectQueue } from '../support/queue.mjs';
import { keysOfChannel, redisForFile, uniqueChannel } from '../support/redis.mjs';
import { addAsOriginal, holdAsOriginal } from '../support/states.mjs';
import { STEERING_CHARACTER, STEERING_TEXT } from '../support/steering.mjs';
import { HOUR } from '../support/times.mjs';
import { aborted, until } from '../support/wait.mjs';

const { url, client } = await redisForFile();

async function open(t, options) {
  const [name, queue] = [uniqueChannel(), await connectQueue(t, { url, ...options })];
  return { name, queue, channel: queue.channel(name) };
}

const printed = async (...args) => (await expectExit(0, args, { url })).stdout;

async function findings(name, check) {
  const all = JSON.parse((await runCommand(['doctor', '--json'], { url })).stdout);
  return all.filter((finding) => finding.check === check && finding.detail.startsWith(`${name}:`));
}

describe('the command', { concurrency: 3 }, () => {
  test('publishes into a group and with a priority', async (t) => {
    const { name, channel } = await open(t);
    const publish = (input, ...options) => expectExit(0, ['publish', name, ...options], { url, input });
    await publish('"last"', '--priority', '-5');
    await publish('"a1"\n"a2"', '--group', 'a');
    await publish('"first"', '--group', 'b', '--priority', '9');
    const starts = [];
    channel.subscribe({
      process: (message, { group, priority }) => void starts.push([message, group, priority]),
    });
    await channel.settled();
    assert.deepEqual(starts[0], ['first', 'b', 9]);
    assert.deepEqual(
      starts.filter(([, group]) => group === 'a').map(([message]) => message),
      ['a1', 'a2'],
    );
    assert.deepEqual(
      starts.find(([message]) => message === 'last'),
      ['last', undefined, -5],
    );
  });

  test('refuses a bad group or priority by name, and stores nothing', async () => {
    const name = uniqueChannel();
    for (const [args, text] of [
      [['publish', name, '--group', ''], /group must be/],
      [['publish', name, '--priority', '1001'], /priority must be/],
      [['publish', name, '--priority', '1.5'], /--priority/],
      [['pause', name, '--group', ''], /group must be/],
      [['groups', name], /there is no channel/],
    ]) {
      assert.match((await expectExit(2, args, { url, input: '1' })).stderr, text);
    }
    assert.deepEqual(await keysOfChannel(client, name), []);
  });

  test('lists groups, and pauses and resumes one', async (t) => {
    const { name, channel } = await open(t);
    for (const group of ['a', 'a', STEERING_TEXT]) await channel.publish(group, { group });
    const paused = await runJson(['pause', name, '--group', 'a'], { url });
    assert.deepEqual(paused, { channel: name, group: 'a', paused: true });

    const shown = await printed('groups', name);
    assert.match(
      shown,
      /^GROUP +WAITING +ACTIVE +DELAYED +PARKED +OLDEST +STATE\na +2 +0 +0 +0 +\S+ +paused\na.*z +1 +0 +0 +0 +\S+ +ready\n$/,
    );
    assert.doesNotMatch(shown, STEERING_CHARACTER);
    const first = await expectExit(0, ['groups', name, '--limit', '1'], { url });
    assert.match(first.stderr, /--after/);
    const rest = await runJson(['groups', name, '--after', 'a'], { url });
    assert.deepEqual(
      rest.map(({ group, waiting, active, state }) => [group, waiting, active, state]),
      [[STEERING_TEXT, 1, 0, 'ready']],
    );

    const starts = [];
    channel.subscribe({ process: (message) => void starts.push(message) });
    await until(async () => (await channel.groups()).length === 1, 'the other group is done');
    assert.deepEqual(starts, [STEERING_TEXT]);
    assert.equal(await printed('resume', name, '--group', 'a'), `resumed group a of ${name}\n`);
    await channel.settled();
    assert.deepEqual(starts, [STEERING_TEXT, 'a', 'a']);
    assert.equal(await printed('groups', name), 'No groups.\n');

    await channel.pause();
    const { stderr } = await expectExit(0, ['resume', name, '--group', 'a'], { url });
    assert.match(stderr, /channel is still paused/);
  });

  test('shows group and priority as text, and only where there are any', async (t) => {
    const { name, queue, channel } = await open(t);
    await channel.publish('plain', { delay: HOUR });
    assert.doesNotMatch(await printed('delayed', 'list', name), /GROUP|PRIORITY/);

    const options = { group: STEERING_TEXT, priority: -7, timeout: HOUR };
    for (const id of ['dead', 'held', 'waiting']) await channel.publish(id, { ...options, id });
    await channel.publish('delayed', { ...options, id: 'delayed', delay: HOUR });
    channel.subscribe({ process: (message, { signal }) => (message === 'dead' ? fail() : aborted(signal)) });
    await untilDead(queue, name, 1);
    await until(async () => (await channel.status('held')).state === 'active', 'a held message');

    const row = (id) => new RegExp(`^MESSAGE ID +ID +GROUP +PRIORITY [^]*^${id} +\\S+ +a.* -7 `, 'm');
    for (const [args, text] of [
      [['status', name, 'waiting'], /^state +waiting\ngroup +a.*z\npriority +-7\n/],
      [['dead', 'show', name, 'dead'], /\ngroup +a.*z\npriority +-7\n/],
      [['dead', 'list', name], row('dead')],
      [['pending', name], row('held')],
      [['waiting', name], row('waiting')],
      [['delayed', 'list', name], row('delayed')],
    ]) {
      const shown = await printed(...args);
      assert.match(shown, text);
      assert.doesNotMatch(shown, STEERING_CHARACTER);
    }
    assert.deepEqual(await runJson(['waiting', name], { url }), await channel.waiting());
  });

  test('a dead letter whose id is in use remains, and replay says why', async (t) => {
    const { name, queue, channel } = await open(t);
    for (const id of ['taken', 'free']) await channel.publish(id, { id });
    channel.subscribe({ process: fail });
    await untilDead(queue, name, 2);
    await channel.unsubscribe();
    await channel.publish('newer', { id: 'taken' });

    assert.deepEqual(await channel.replay(['taken']), { replayed: 0, remaining: 1, idInUse: 1 });
    assert.deepEqual(await channel.replay({ all: true }), { replayed: 1, remaining: 1, idInUse: 1 });
    for (const which of ['taken', '--all']) {
      const { stderr } = await expectExit(1, ['dead', 'replay', name, which], { url });
      assert.match(stderr, /^1 remain: the id is in use[^\n]*\n$/);
    }
    await channel.cancel('taken');
    assert.deepEqual(await runJson(['dead', 'replay', name, 'taken'], { url }), {
      replayed: 1,
      remaining: 0,
    });
  });

  test('doctor names a live consumer that ignores the limits', async (t) => {
    const { name, channel } = await open(t, { instanceId: 'current' });
    await addAsOriginal(client, name, 1);
    await holdAsOriginal(client, name, 'original', 1);
    channel.subscribe({ process() {} });
    await until(async () => (await channel.stats()).consumers.length === 2, 'both consumers');
    assert.deepEqual(await findings(name, 'limits'), []);

    await channel.configure({ concurrency: 5 });
    const [{ status, detail }, ...others] = await findings(name, 'limits');
    assert.deepEqual([status, others], ['warning', []]);
    assert.match(detail, /consumer original is the original adapter, which ignores limits/);
  });

  test('doctor tells of a held group', async (t) => {
    const { name, queue, channel } = await open(t);
    await channel.configure({ groups: { onDead: 'hold' } });
    await channel.publish('dies', { group: 'a' });
    channel.subscribe({ process: fail });
    await untilDead(queue, name, 1);
    assert.match((await findings(name, 'groups'))[0].detail, /held by 1 dead letter$/);
    await channel.purge({ all: true });
    assert.deepEqual(await findings(name, 'groups'), []);
  });
});
