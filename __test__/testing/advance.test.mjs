import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { queueError } from '../support/queue.mjs';
import { gate, until } from '../support/wait.mjs';
import { collect, DAY, HOUR, MINUTE, SECOND, testQueuesForFile } from './open.mjs';

const { open, nodeOf } = await testQueuesForFile();
const fail = () => Promise.reject(new Error('no luck'));
const hourly = { type: 'fixed', delay: HOUR };

test("what is due runs in order over all channels, and tomorrow's message does not", async (t) => {
  const { queue, advance } = await open(t);
  const seen = [];
  const [mail, sms] = ['mail', 'sms'].map((name) => queue.channel(name));
  for (const channel of [mail, sms]) collect(channel, (message) => seen.push(message));
  await mail.publish('tomorrow', { delay: DAY });
  await mail.publish('third', { delay: 50 * MINUTE, group: 'acme' });
  await sms.publish('second', { delay: 30 * MINUTE });
  await mail.publish('first', { delay: 10 * MINUTE });
  void sms.publish('on the hour', { delay: HOUR });

  await advance(HOUR);
  assert.deepEqual(seen, ['first', 'second', 'third', 'on the hour']);
  await advance(DAY - HOUR - MINUTE);
  assert.equal(seen.length, 4);
  await advance(MINUTE);
  assert.equal(seen.at(-1), 'tomorrow');
});

test('another queue on the same server stays where it is', async (t) => {
  const [moved, other] = [await open(t), await open(t)];
  const seen = collect(other.queue.channel('mail'));
  await other.queue.channel('mail').publish('later', { delay: HOUR });
  const ahead = (await moved.advance(DAY)) - (await other.advance(0));
  assert.deepEqual([seen, Math.round(ahead / HOUR)], [[], 24]);
});

for (const group of [undefined, 'acme']) {
  test(`three retries an hour apart fit into three hours, ${group ? 'in' : 'without'} a group`, async (t) => {
    const { queue, advance } = await open(t);
    const mail = queue.channel('mail', { maxRetries: 4, backoff: hourly });
    const tries = collect(mail, fail);
    await mail.publish('hello', { group });
    await advance(3 * HOUR);
    assert.equal(tries.length, 4);
    await advance(HOUR);
    assert.deepEqual([tries.length, (await mail.deadLetters()).length], [5, 1]);
  });
}

test('a chain of slow retries fits into its hours, also when those are given in two parts', async (t) => {
  const { queue, advance } = await open(t);
  const mail = queue.channel('mail', { maxRetries: 9, backoff: hourly });
  const tries = collect(mail, () => sleep(100).then(fail));
  await mail.publish('hello');
  await advance(4.5 * HOUR);
  await advance(0.5 * HOUR);
  assert.equal(tries.length, 6);
});

test('the real time of many unrelated handlers does not make a later message run early', async (t) => {
  const { queue, advance } = await open(t);
  const mail = queue.channel('mail');
  const runs = collect(mail, () => sleep(120));
  for (let minute = 1; minute <= 50; minute++) await mail.publish(minute, { delay: minute * MINUTE });
  await mail.publish('later', { delay: HOUR + 5500 });
  await advance(HOUR);
  assert.equal(runs.length, 50);
});

test('every tick of a schedule runs, and none too many', async (t) => {
  const { queue, advance, logs } = await open(t);
  const [often, daily] = ['often', 'daily'].map((name) => queue.channel(name));
  const times = { often: [], daily: [] };
  for (const channel of [often, daily]) collect(channel, (_, it) => times[it.channel].push(it.scheduledAt));
  await daily.schedule('report', { cron: '0 9 * * *', missed: 'skip' });
  await advance(30 * DAY);
  await often.schedule('poll', { every: 10 * SECOND, missed: 'skip' });
  const reports = [...times.daily];
  await advance(20 * MINUTE);

  const gaps = (list) => new Set(list.slice(1).map((time, at) => time - list[at]));
  assert.deepEqual([reports.length, gaps(reports)], [30, new Set([DAY])]);
  assert.deepEqual([times.often.length, gaps(times.often)], [120, new Set([10 * SECOND])]);
  assert.deepEqual(
    logs.filter(({ level }) => level === 'warn'),
    [],
  );
});

test('sleeps, the backoff of a step and the timeout of a wait pass, and a Date is by the moved clock', async (t) => {
  const { queue, advance } = await open(t);
  const orders = queue.channel('orders', { keep: DAY });
  const start = await advance(7 * DAY);
  collect(orders, async (_, { step }) => {
    await step.sleep('until', new Date(start + HOUR));
    await step.sleep('nap', HOUR);
    await step.run('flaky', ({ retried }) => retried > 0 || fail(), { maxRetries: 1, backoff: hourly });
    return step.waitFor('approval', { timeout: HOUR }).catch((error) => error.code);
  });
  const { id } = await orders.publish('order');
  await advance(4 * HOUR - MINUTE);
  assert.equal((await orders.status(id)).state, 'parked');
  await advance(MINUTE);
  assert.equal((await orders.status(id)).result, 'TIMEOUT');
});

test('a parent goes on when its delayed children have, through a channel with room for few', async (t) => {
  const { queue, advance } = await open(t);
  const [parents, children] = [queue.channel('parents', { keep: 60 * DAY }), queue.channel('children')];
  await children.configure({ maxLen: 2 });
  collect(children, (number) => 2 * number);
  collect(parents, async (_, { step }) => [
    await step.map('all', children, [1, 2, 3, 4, 5]),
    await step.call('late', children, 10, { delay: 29 * DAY }),
  ]);
  const { id } = await parents.publish('parent');
  await advance(30 * DAY);
  assert.deepEqual((await parents.status(id)).result, [[2, 4, 6, 8, 10], 20]);
});

for (const scope of ['message', 'group', 'channel']) {
  test(`a rest of the ${scope} ends at its time`, async (t) => {
    const { queue, advance } = await open(t);
    const calls = queue.channel('calls');
    const seen = collect(calls, () => seen.length > 1 || Promise.reject(new RetryLater(HOUR, { scope })));
    await Promise.all(['a', 'b'].map((message) => calls.publish(message, { group: 'acme' })));
    await advance(HOUR - MINUTE);
    assert.deepEqual(seen, ['a']);
    await advance(MINUTE);
    assert.deepEqual(seen, ['a', 'a', 'b']);
  });
}

for (const settings of [{ rate: { max: 6, per: HOUR } }, { groups: { rate: { max: 6, per: HOUR } } }]) {
  test(`a rate lets through as many as the time allows: ${JSON.stringify(settings)}`, async (t) => {
    const { queue, advance } = await open(t);
    const calls = queue.channel('calls');
    await calls.configure(settings);
    const seen = collect(calls);
    await Promise.all(Array.from({ length: 20 }, (_, at) => calls.publish(at, { group: 'acme' })));
    await advance(35 * MINUTE);
    assert.deepEqual(seen, [0, 1, 2, 3]);
    await advance(DAY);
    assert.equal(seen.length, 20);
  });
}

test('debounce, dedupe and keep follow the clock', async (t) => {
  const { queue, advance } = await open(t);
  const saves = queue.channel('saves');
  const seen = collect(saves);
  const publishAll = async (text) => ({
    debounced: await saves.publish(`debounced ${text}`, { debounce: { key: 'one', wait: HOUR } }),
    deduped: await saves.publish(`deduped ${text}`, { dedupe: { key: 'one', ttl: HOUR }, keep: HOUR }),
  });
  const { deduped } = await publishAll('first');
  await advance(50 * MINUTE);
  assert.equal((await publishAll('second')).deduped.duplicate, true);
  assert.equal((await saves.status(deduped.id)).state, 'done');
  await advance(50 * MINUTE);
  assert.deepEqual(seen, ['deduped first']);
  assert.equal(await saves.status(deduped.id), null);
  await advance(10 * MINUTE);
  assert.equal((await publishAll('third')).deduped.duplicate, false);
  await queue.settled();
  assert.deepEqual(seen, ['deduped first', 'debounced second', 'deduped third']);
});

for (const [by, group] of [[], [undefined, 'acme'], ['group', 'acme']]) {
  test(`a batch gathers for its wait, also after the clock has moved: by ${by}, in ${group}`, async (t) => {
    const { queue, advance } = await open(t);
    const [rows, batches] = [queue.channel('rows'), []];
    const process = (items) => void batches.push(items.map(({ message }) => message));
    rows.subscribeBatch({ size: 10, wait: 10 * MINUTE, by, process });
    await advance(DAY);
    await rows.publish('a', { group });
    await advance(5 * MINUTE);
    await rows.publish('b', { group });
    await advance(4 * MINUTE);
    assert.deepEqual(batches, []);
    await advance(MINUTE);
    assert.deepEqual(batches, [['a', 'b']]);
  });
}

test('a message that is published after the clock has moved is new', async (t) => {
  const { queue, advance } = await open(t);
  const mail = queue.channel('mail');
  await mail.publish('before');
  await mail.clear();
  const now = await advance(30 * DAY);
  const { id } = await mail.publish('after');
  assert.ok((await mail.stats()).oldestWaitingMs < MINUTE);
  assert.ok((await mail.status(id)).publishedAt >= now);
  collect(mail, fail);
  await queue.settled();
  assert.ok((await mail.deadLetters())[0].deadAt >= now);
});

test('the delay of an entry in the inbox counts from when it is added', async (t) => {
  const { queue, advance, prefix } = await open(t);
  const [mail, inbox] = [queue.channel('mail'), `${prefix}{${prefix}mail}:inbox`];
  await advance(DAY);
  await (await nodeOf(inbox)).call('XADD', inbox, '*', 'content', '"hello"', 'options', `{"delay":${HOUR}}`);
  assert.ok((await mail.stats()).oldestWaitingMs < MINUTE);
  await assert.rejects(queue.settled({ timeout: 100 }), queueError('TIMEOUT'));
  const seen = collect(mail);
  await advance(HOUR - MINUTE);
  assert.deepEqual(seen, []);
  await advance(MINUTE);
  assert.deepEqual(seen, ['hello']);
});

test('it passes a channel that is paused or has no subscriber', async (t) => {
  const { queue, advance } = await open(t);
  const [paused, lonely] = ['paused', 'lonely'].map((name) => queue.channel(name));
  const seen = collect(paused);
  await paused.pause();
  for (const channel of [paused, lonely]) {
    await channel.schedule('tick', { every: SECOND, missed: 'skip' });
    await Promise.all([channel.publish('now'), channel.publish('later', { delay: HOUR })]);
  }
  await advance(30 * DAY);
  assert.deepEqual([seen, (await paused.stats()).waiting], [[], 2]);
});

test('what is left of a wait then passes in real time', async (t) => {
  const { queue, advance } = await open(t);
  const [mail, calls] = ['mail', 'calls'].map((name) => queue.channel(name));
  await calls.configure({ rate: { max: 1, per: HOUR + SECOND } });
  const seen = [collect(mail), collect(calls)];
  await Promise.all([mail.publish('late', { delay: HOUR + SECOND }), calls.publish(1), calls.publish(2)]);
  await advance(HOUR);
  await until(() => seen.flat().length === 3, 'the last second to pass');
});

test('the time that is skipped is no silence of a consumer, and costs no lease', async (t) => {
  const { queue, advance, logs, prefix } = await open(t, { instanceId: 'only' });
  const [rows, deliveries] = [queue.channel('rows'), []];
  const process = (items) => void deliveries.push(...items.map((item) => item.deliveries));
  rows.subscribeBatch({ size: 10, wait: 10 * MINUTE, process });
  await rows.publish('held all the while');
  await advance(0);
  const leases = `${prefix}{${prefix}rows}:leases`;
  const node = await nodeOf(leases);
  const tokens = await node.call('HKEYS', leases);
  for (let minutes = 0; minutes < 9; minutes++) {
    await advance(MINUTE);
    assert.deepEqual(await node.call('HKEYS', leases), tokens);
    const { consumers } = await rows.stats();
    assert.deepEqual(
      consumers.map(({ name, live }) => [name, live]),
      [['only', true]],
    );
  }
  await advance(MINUTE);
  assert.deepEqual([deliveries, logs.filter(({ level }) => level === 'warn')], [[1], []]);
});

test('the receipt by which a request is known again outlasts the time that is skipped', async (t) => {
  const { queue, advance, prefix } = await open(t);
  const mail = queue.channel('mail');
  collect(mail);
  await mail.publish('leaves a receipt');
  const receipts = `${prefix}{${prefix}mail}:queue-receipts`;
  const node = await nodeOf(receipts);
  const tokens = await node.call('HKEYS', receipts);
  await mail.publish('kept', { keep: HOUR });
  await advance(DAY);
  const outcomes = receipts.replace(/receipts$/, 'outcomes');
  await until(async () => (await node.call('EXISTS', outcomes)) === 0, 'a sweep');
  assert.equal(tokens.length, 1);
  assert.equal(await node.call('HEXISTS', receipts, tokens[0]), 1);
});

test('it waits for a running handler, and names its channel at the timeout', async (t) => {
  const { queue, advance } = await open(t);
  const [mail, { opened, open: letGo }] = [queue.channel('mail'), gate()];
  const seen = collect(mail, () => opened, { concurrency: 2 });
  await Promise.all([mail.publish('slow'), mail.publish('later', { delay: HOUR })]);
  await until(() => seen.length === 1, 'the handler to start');
  await assert.rejects(advance(HOUR, { timeout: 500 }), queueError('TIMEOUT', '"mail"', 'active'));
  assert.deepEqual(seen, ['slow']);
  letGo();
  await Promise.all([advance(HOUR / 2), advance(HOUR / 2)]);
  assert.deepEqual(seen, ['slow', 'later']);
});

test('a wrong time or option is refused', async (t) => {
  const { advance, stop } = await open(t);
  for (const ms of [-1, Number.NaN, Infinity, '1h', undefined, new Date()]) {
    await assert.rejects(advance(ms), queueError('INVALID_ARGUMENT', 'milliseconds'));
  }
  await assert.rejects(advance(1e300), queueError('INVALID_ARGUMENT', '100 years'));
  await assert.rejects(advance(1, { timout: 1 }), queueError('INVALID_OPTION', 'timout'));
  await stop();
  await assert.rejects(advance(1), queueError('NOT_CONNECTED'));
});
