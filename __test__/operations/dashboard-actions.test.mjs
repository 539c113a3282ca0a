// Over HTTP: the dashboard's actions on messages, groups, settings and schedules.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { callDashboard, startDashboard } from '../support/command.mjs';
import { countsOf } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { openChannel, publishAll } from '../support/queue.mjs';
import { addEntry, keyOf, redisForFile, uniqueChannel } from '../support/redis.mjs';
import { holdAsOriginal, makeDeadLetters } from '../support/states.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();
const { url, client } = redis;
const dashboard = await startDashboard({ after }, url);

const send = (action, params) => callDashboard(dashboard, action, params);

async function ask(action, params) {
  const { result, error } = await send(action, params);
  assert.equal(error, undefined);
  return result;
}

async function stepsOf(action, params) {
  const steps = [await ask(action, params)];
  for (let last; (last = steps.at(-1)).next !== null;) {
    steps.push(await ask(action, { ...params, after: last.next, mark: last.mark }));
  }
  return steps;
}

const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);
const itemsOf = (steps) => steps.flatMap(({ items }) => items);

function addDead(channel, content, error) {
  return client.xAdd(keyOf(channel, 'deadletter'), '*', { content, options: '{}', error });
}

test('a payload is the stored text: cut in a list, whole on request, and found as a page may lay it out', async () => {
  const channel = uniqueChannel();
  const content = `{"text":"${'x'.repeat(9000)}","n":9007199254740993}`;
  await addDead(channel, content, 'it broke');
  for (const _ of range(2)) await addEntry(client, channel, { content, options: '{"a":1.0}' });
  await holdAsOriginal(client, channel, 'holder', 1);

  for (const [action, place, state] of [
    ['waiting', 'waiting', 'waiting'],
    ['pending', 'active', 'active'],
    ['deadLetters', 'dead', 'dead'],
  ]) {
    const { items, next } = await ask(action, { channel, search: '"n": 9007199254740993 ' });
    const [{ id, payload, truncated }] = items;
    assert.deepEqual([items.length, next, payload, truncated], [1, null, content.slice(0, 8192), true]);
    const message = await ask('message', { channel, id, place });
    assert.deepEqual([message.state, message.payload], [state, content]);
  }
  const [{ messageId: id }] = (await ask('waiting', { channel, search: '' })).items;
  assert.equal((await ask('message', { channel, id })).options, '{"a":1.0}');
  assert.equal(await ask('cancel', { channel, id }), 'removed');
  assert.equal(await ask('message', { channel, id, place: 'waiting' }), null);
});

test('a search, a count of errors and a choice take bounded steps, which miss nothing', async () => {
  const channel = uniqueChannel();
  const padding = 'x'.repeat(50_000);
  const add = (n) => addDead(channel, `"${padding} n${n % 60}"`, n % 3 ? `row ${n} is bad` : 'down');
  await Promise.all(range(120).map(add));

  const searched = await stepsOf('deadLetters', { channel, search: 'N59' });
  assert.deepEqual([searched.length, sum(searched, 'scanned'), itemsOf(searched).length], [2, 120, 2]);
  const counted = await stepsOf('deadErrors', { channel });
  const bad = itemsOf(counted).filter(({ error }) => error === 'row <*> is bad');
  assert.deepEqual([counted.length, sum(bad, 'count')], [2, 80]);

  const chosen = await stepsOf('choose', { channel, place: 'dead', error: 'down' });
  assert.deepEqual([chosen.length, sum(chosen, 'count')], [2, 40]);
  await addDead(channel, '"late"', 'down');
  const all = { channel, all: true, mark: chosen[0].mark };
  assert.match((await send('purge', all)).error.message, /mark is not that of/);
  assert.equal(await ask('purge', { ...all, error: 'down' }), 40);
  assert.equal((await ask('deadLetters', { channel, error: 'down' })).items[0].payload, '"late"');
});

test('a change of all dead letters spares those that died after the count', async (t) => {
  const { queue, channel } = await openChannel(t, redis);
  const choose = () => ask('choose', { channel, place: 'dead' });
  const none = await choose();
  await makeDeadLetters(url, channel, range(300));
  assert.equal(await ask('purge', { channel, all: true, mark: none.mark }), 0);
  const first = await choose();
  await addDead(channel, '"second"', 'it broke');
  assert.deepEqual([first.count, await ask('purge', { channel, all: true, mark: first.mark })], [300, 300]);
  const second = await choose();
  await addDead(channel, '"third"', 'it broke');
  assert.equal((await ask('replay', { channel, all: true, mark: second.mark })).replayed, 1);
  assert.equal((await queue.deadLetters(channel))[0].content, 'third');
  assert.equal(await ask('purge', { channel, all: true, mark: (await choose()).mark }), 1);
});

test('a change of all delayed messages spares later ones, whenever they are due and whatever their ids', async (t) => {
  for (const action of ['removeDelayed', 'runDelayed']) {
    const { queue, channel } = await openChannel(t, redis);
    const jobs = queue.channel(channel);
    await publishAll(queue, channel, range(1100), { delay: 2 * HOUR });
    const { id } = await jobs.publish('counted', { debounce: { key: 'k', wait: HOUR } });
    const steps = await stepsOf('choose', { channel, place: 'delayed' });
    assert.equal(sum(steps, 'count'), 1101);

    await jobs.cancel(id);
    await jobs.publish('sooner', { delay: HOUR });
    await jobs.publish('same id', { debounce: { key: 'k', wait: 3 * HOUR } });
    const all = { channel, all: true, mark: steps[0].mark };
    assert.equal(await ask(action, all), 1100);
    assert.equal(await ask(action, all), 0);
    assert.deepEqual(
      (await jobs.delayed()).map(({ content }) => content),
      ['sooner', 'same id'],
    );
  }
});

test('a request that has lost a part changes nothing', async () => {
  const channel = uniqueChannel();
  const id = await addDead(channel, '1', 'it broke');
  for (const [action, params, cause] of [
    ['purge', { all: true, search: '' }, /search must not be empty/],
    ['purge', { all: true, error: ' ' }, /error must not be empty/],
    ['purge', { all: true, search: null }, /search must be a string/],
    ['purge', { all: true, mark: '' }, /mark/],
    ['purge', { search: '1' }, /ids/],
    ['purge', { ids: [id], search: 'other' }, /not both/],
    ['choose', { place: 'dead', search: '' }, /empty/],
    ['choose', { place: 'active' }, /dead or delayed/],
    ['choose', { place: 'dead', after: id }, /mark/],
    ['pause', { group: '' }, /group/],
    ['message', { id: '1', place: 'dead' }, /entry id/],
    ['schedules', { after: 'x' }, /after/],
    ['configure', { settings: { maxLen: -1 } }, /maxLen/],
  ]) {
    assert.match((await send(action, { channel, ...params })).error?.message, cause);
  }
  assert.deepEqual(await client.keys(`*${channel}*`), [keyOf(channel, 'deadletter')]);
  assert.equal(await client.xLen(keyOf(channel, 'deadletter')), 1);
});

test('run now is not refused for room', async (t) => {
  const { queue, channel } = await openChannel(t, redis);
  await publishAll(queue, channel, range(105), { delay: HOUR });
  const settings = { maxLen: 1, overflow: 'dead-letter' };
  assert.deepEqual(await ask('configure', { channel, settings }), settings);
  assert.equal(await ask('runDelayed', { channel, all: true }), 105);
  assert.deepEqual(countsOf(await queue.stats(channel)), { waiting: 105, active: 0, delayed: 0, dead: 0 });
});

test('many groups and schedules come in steps, with the longest and the stopped groups', async (t) => {
  const { queue, channel } = await openChannel(t, redis);
  const jobs = queue.channel(channel);
  const groups = [...range(2100).map((n) => `g${n}`), 'the longest', 'the longest'];
  await Promise.all(groups.map((group) => jobs.publish(1, { group })));
  await ask('pause', { channel, group: 'g999' });
  const steps = await stepsOf('groups', { channel });
  assert.deepEqual([steps.length, sum(steps, 'scanned'), steps[1].items[0].group], [2, 2101, 'the longest']);
  assert.deepEqual([steps[0].items.length, steps[0].items[100].state], [101, 'paused']);
  assert.equal(itemsOf(await stepsOf('groups', { channel, search: 'LONG' })).length, 1);
  await ask('configure', { channel, group: 'g1', settings: { concurrency: 2 } });
  assert.deepEqual(await ask('settings', { channel, group: 'g1' }), { concurrency: 2 });

  await Promise.all(range(600).map((n) => jobs.schedule(`s${n}`, { every: HOUR, message: n })));
  const listed = await stepsOf('schedules', { channel });
  assert.ok(listed.length > 1);
  assert.equal(new Set(itemsOf(listed).map(({ id }) => id)).size, 600);
  const { id } = await ask('runSchedule', { channel, id: 's7' });
  assert.equal((await ask('message', { channel, id })).payload, '7');
});

test('every change is printed with who made it, and the latest are kept for a time', async () => {
  const channel = uniqueChannel();
  const key = keyOf(channel, 'logged-changes');
  await Promise.all(range(200).map(() => client.xAdd(key, '*', { by: 'earlier', change: 'some' })));
  for (const n of range(12)) await ask('pause', { channel, group: `line\n${n}` });
  const changes = await ask('changes', { channel });
  assert.deepEqual([changes[0].by, changes[0].change], ['127.0.0.1 (dashboard)', 'pause group "line\\n11"']);
  assert.equal(await client.xLen(key), 200);
  assert.ok((await client.pTTL(key)) > 0);
  const lines = () => dashboard.stderr.split('\n').filter((line) => line.includes(channel));
  await until(() => lines().length === 12, 'a line for each');
  assert.ok(lines()[0].endsWith(`(${channel}): pause group "line\\n0", by 127.0.0.1 (dashboard)`));
});
