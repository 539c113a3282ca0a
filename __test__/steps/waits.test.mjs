import assert from 'node:assert/strict';
import { test } from 'node:test';
import { z } from 'zod';
import { StepError } from 'digiforce-plugin-queue-adapter-redis';
import { channelsForFile } from '../support/channel.mjs';
import { queueError } from '../support/queue.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';
import { KEEP, fail, notes, resultOf, stateOf, untilParkedAt, untilState, untilTidy } from './support.mjs';

const open = await channelsForFile();

test('a sleep parks the message, frees its slot, and counts from its first call', async (t) => {
  const opened = await open(t);
  const { channel } = opened;
  const seen = [];
  channel.subscribe({
    async process(time, { step, retried, deliveries }) {
      const before = await step.run('before', Date.now);
      try {
        await step.sleep('pause', typeof time === 'string' ? new Date(time) : time);
        return [Date.now() - before, retried, deliveries];
      } finally {
        seen.push(time);
      }
    },
  });
  const { id } = await channel.publish(HOUR, KEEP);
  const [slept, ...counts] = await resultOf(channel, 200);
  assert.ok(slept >= 200, `it slept ${slept} ms`);
  assert.deepEqual([counts, seen], [[0, 1], [200]]);
  const date = new Date(Date.now() + 100);
  await resultOf(channel, date);
  assert.ok(Date.now() >= date);
  await resultOf(channel, -5);

  const { steps, attempts } = await untilState(channel, id, 'parked');
  const [{ messageId, waits, dueAt, parkedAt, content }, ...others] = await channel.parked();
  assert.deepEqual([messageId, content, others, attempts], [id, HOUR, [], undefined]);
  assert.deepEqual(waits, [{ name: 'pause', kind: 'sleep', dueAt }]);
  assert.deepEqual([steps[1].startedAt + HOUR, (await channel.status(id)).dueAt], [dueAt, dueAt]);
  assert.ok(Math.abs(parkedAt - Date.now()) < 60_000);
  assert.equal(await channel.wake({ all: true }), 1);
  await channel.result(id);
  assert.deepEqual(await channel.parked(), []);
});

test('parked messages are no backlog: maxLen, clear, runDelayed and settled pass them by', async (t) => {
  const opened = await open(t, {}, { maxLen: 2 });
  const { channel } = opened;
  channel.subscribe({ process: (_, { step }) => step.waitFor('go', { timeout: HOUR }) });
  const ids = [];
  for (let count = 0; count < 5; count++) {
    ids.push((await channel.publish(count)).id);
    await untilState(channel, ids.at(-1), 'parked');
  }
  await channel.settled();
  assert.deepEqual(
    [await channel.clear(), await channel.runDelayed({ all: true }), await channel.wake(ids)],
    [0, 0, 0],
  );
  const { waiting, active, delayed, parked, oldestWaitingMs } = await channel.stats();
  assert.deepEqual([waiting, active, delayed, parked, oldestWaitingMs], [0, 0, 0, 5, 0]);
  const first = await channel.parked({ limit: 2 });
  const rest = await channel.parked({ after: first.at(-1).id });
  assert.deepEqual(
    [...first, ...rest].map(({ messageId }) => messageId),
    ids,
  );
  for (const id of ids) await channel.notify(id, 'go');
  await untilTidy(opened);
});

for (const [kind, options] of Object.entries({
  plain: {},
  grouped: { group: 'g' },
  delayed: { delay: 50 },
  named: { id: 'own' },
})) {
  test(`notifications of a ${kind} message queue in order before it starts, and each wait takes one`, async (t) => {
    const opened = await open(t);
    const { channel } = opened;
    const { id } = await channel.publish({}, options);
    await Promise.all([
      channel.notify(id, 'vote', 1, { key: 'a' }),
      channel.notify(id, 'other', 'unread'),
      channel.notify(id, 'vote', 'a duplicate', { key: 'a' }),
      channel.notify(id, 'vote'),
      channel.notify(id, 'vote', { at: new Date(0) }),
    ]);
    let votes;
    channel.subscribe({
      async process(_, { step }) {
        const all = [];
        for (let at = 0; at < 4; at++) all.push(await step.waitFor(`vote-${at}`, { event: 'vote' }));
        votes = all;
      },
    });
    await untilParkedAt(channel, id, 'vote-3');
    await channel.notify(id, 'vote', 'a duplicate of one that was taken', { key: 'a' });
    await channel.notify(id, 'vote', 4, { key: 'b' });
    assert.deepEqual(await until(() => votes, 'the votes'), [1, undefined, { at: new Date(0).toJSON() }, 4]);
    await untilTidy(opened);
    await assert.rejects(channel.notify(id, 'vote'), queueError('NOT_FOUND', id));
  });
}

test('a notification for a handler that calls no step leaves nothing', async (t) => {
  const opened = await open(t);
  for (const options of [{}, { group: 'g' }]) {
    await opened.channel.notify((await opened.channel.publish({}, options)).id, 'unheard', 1, { key: 'k' });
  }
  opened.channel.subscribe({ process() {} });
  await untilTidy(opened);
});

test('a notification of another event does not wake the message', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({ process: (_, { step }) => step.waitFor('go') });
  const { id } = await channel.publish({}, KEEP);
  await untilState(channel, id, 'parked');
  const before = await channel.parked();
  await channel.notify(id, 'other');
  assert.deepEqual(await channel.parked(), before);
});

test('no notification is lost that races with the parking', async (t) => {
  const opened = await open(t);
  const { channel } = opened;
  let done = 0;
  channel.subscribe({
    concurrency: 20,
    async process(turns, { step, messageId }) {
      const notify = async () => {
        for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
        await channel.notify(messageId, 'go');
      };
      await step.run('ask', () => void notify());
      await step.waitFor('go');
      done++;
    },
  });
  await Promise.all(Array.from({ length: 300 }, (_, at) => channel.publish(at % 30)));
  await until(
    () => done === 300,
    () => `all to go on, of which ${done} have`,
  );
  await untilTidy(opened);
});

test('a wait rejects with TIMEOUT, even if a notification comes before a worker looks', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({
    async process(_, { step }) {
      const error = await step.waitFor('answer', { timeout: 300 }).catch((thrown) => thrown);
      return [
        error instanceof StepError,
        error.code,
        await step.waitFor('late', { event: 'answer', timeout: 0 }),
      ];
    },
  });
  const { id } = await channel.publish({}, KEEP);
  await until(async () => (await channel.status(id)).steps, 'the wait');
  await channel.pause();
  await until(async () => (await channel.status(id)).steps[0].dueAt + 5 < Date.now(), 'the timeout');
  await channel.notify(id, 'answer', 'too late');
  await channel.resume();
  assert.deepEqual(await channel.result(id), [true, 'TIMEOUT', 'too late']);
});

test('a timeout that is thrown on waits anew in a retry', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({
    process: (_, { step, retried }) => step.waitFor('answer', { timeout: retried ? HOUR : 1 }),
  });
  const { id } = await channel.publish({}, { maxRetries: 1, ...KEEP });
  await untilState(channel, id, 'parked', ({ retried }) => retried === 1);
  await channel.notify(id, 'answer', 'yes');
  assert.equal(await channel.result(id), 'yes');
});

test('the wait that ended first wins a race, though a worker sees both at once', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({
    process: (_, { step }) => Promise.race([step.waitFor('a'), step.waitFor('b'), step.sleep('long', HOUR)]),
  });
  for (const order of [
    ['a', 'b'],
    ['b', 'a'],
  ]) {
    const { id } = await channel.publish({}, KEEP);
    await untilState(channel, id, 'parked');
    await channel.pause();
    for (const event of order) await channel.notify(id, event, event);
    await channel.wake([id]);
    await channel.resume();
    assert.equal(await channel.result(id), order[0]);
  }
});

test('a wait ends while a step runs beside it', async (t) => {
  const { channel } = await open(t);
  const work = gate();
  channel.subscribe({
    async process(_, { step, messageId }) {
      const running = step.run('work', () => work.opened);
      await Promise.race([running, step.sleep('short', 20)]);
      void channel.notify(messageId, 'stop', 'stopped');
      const winner = await Promise.race([running, step.waitFor('stop')]);
      work.open();
      return winner;
    },
  });
  assert.equal(await resultOf(channel), 'stopped');
});

test('the loser of a race takes no notification, not even one that comes before the next wait', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({
    async process(_, { step, messageId }) {
      for (let round = 0; ; round++) {
        const answer = await Promise.race([
          // Behind an async function, the wait can not be seen to lose.
          (async () => await step.waitFor(`answer-${round}`, { event: 'answer' }))(),
          step.sleep(`patience-${round}`, round < 2 ? 10 : HOUR),
        ]);
        if (answer) return [round, answer];
        await step.run(`remind-${round}`, async () => {
          if (round === 0) return;
          await channel.notify(messageId, 'answer', 'yes');
          // By then the consumer has looked for news.
          await until(async () => stateOf((await channel.status(messageId)).steps, 'remind-1'), 'a look');
        });
      }
    },
  });
  const { id } = await channel.publish({}, KEEP);
  assert.deepEqual(await channel.result(id, { timeout: 20_000 }), [2, 'yes']);
  const { steps } = await channel.status(id);
  assert.deepEqual(
    [0, 1, 2].map((round) => stateOf(steps, `answer-${round}`)),
    ['replaced', 'replaced', 'done'],
  );
  assert.equal(stateOf(steps, 'patience-2'), 'cancelled');
});

test('Promise.all waits for several events, in any order', async (t) => {
  const { channel } = await open(t);
  const events = Array.from({ length: 12 }, (_, at) => `event-${at}`);
  channel.subscribe({ process: (_, { step }) => Promise.all(events.map((event) => step.waitFor(event))) });
  const { id } = await channel.publish({}, KEEP);
  for (const event of events.toReversed()) {
    await untilParkedAt(channel, id, event);
    await channel.notify(id, event, event);
  }
  assert.deepEqual(await channel.result(id), events);
});

test('several waits for one event that are awaited together each take a notification', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({
    async process(_, { step }) {
      const ask = async (name) => {
        await step.run(`ask-${name}`, () => {});
        return await step.waitFor(name, { event: 'vote', timeout: HOUR });
      };
      return (await Promise.all(['a', 'b', 'c'].map(ask))).toSorted();
    },
  });
  const { id } = await channel.publish({}, KEEP);
  for (const vote of [1, 2, 3]) {
    await untilState(channel, id, 'parked');
    await channel.notify(id, 'vote', vote);
  }
  assert.deepEqual(await channel.result(id, { timeout: 20_000 }), [1, 2, 3]);
});

const LOSSES = {
  'to a run': (wait, step) => Promise.race([step.run('quick', () => {}), wait]),
  'to a sleep, behind a then': (wait, step) =>
    Promise.any([wait.then(String), step.sleep('short', 0).then(String)]),
  'to a failure': (wait, step) => Promise.all([wait, step.run('broken', () => fail('no'))]).catch(() => {}),
};
for (const [how, lose] of Object.entries(LOSSES)) {
  test(`a wait that has lost ${how} neither parks the message nor takes a notification`, async (t) => {
    const { channel } = await open(t);
    channel.subscribe({
      async process(_, { step, messageId }) {
        await lose(step.waitFor('first', { event: 'answer' }), step);
        for (let count = 0; count < 20; count++)
          assert.equal((await channel.status(messageId)).state, 'active');
        await step.waitFor('other');
        return step.waitFor('second', { event: 'answer', timeout: 0 });
      },
    });
    const { id } = await channel.publish({}, KEEP);
    await untilParkedAt(channel, id, 'other');
    await channel.notify(id, 'answer', 'yes');
    await channel.notify(id, 'other');
    assert.equal(await channel.result(id), 'yes');
  });
}

test('a wait can end work of many steps, and can be raced again after a loss', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({
    async process(_, { step, messageId }) {
      const stop = step.waitFor('stop');
      await Promise.race([stop, step.run('first', () => {})]);
      const work = async () => {
        await step.run('notify', () => channel.notify(messageId, 'stop', 'stopped'));
        for (let count = 0; ; count++) await step.run(`work-${count}`, () => channel.stats());
      };
      return Promise.race([stop, work()]);
    },
  });
  assert.equal(await resultOf(channel), 'stopped');
});

test("a wait gives its schema's output, and fails on a value that does not fit", async (t) => {
  const { channel } = await open(t);
  const schema = z.object({ by: z.string().transform((name) => name.toUpperCase()) });
  channel.subscribe({ process: (_, { step }) => step.waitFor('approved', { schema }) });
  const { id } = await channel.publish({}, KEEP);
  await channel.notify(id, 'approved', { by: 7 });
  assert.match((await untilState(channel, id, 'dead')).error, /does not fit the schema: by:/);
  await assert.rejects(channel.notify(id, 'approved', { by: 'ops' }), queueError('NOT_FOUND'));
  await channel.replay([id]);
  await channel.notify(id, 'approved', { by: 'ops' });
  assert.deepEqual(await channel.result(id), { by: 'OPS' });
});

test('a wait that nobody awaits yet does not park the message', async (t) => {
  const { channel } = await open(t);
  const { ran, note } = notes();
  channel.subscribe({
    async process(_, { step, messageId }) {
      const answer = step.waitFor('answer');
      await until(async () => (await channel.status(messageId)).steps, 'the wait to be stored');
      await step.run('ask', () => channel.notify(messageId, 'answer', 'yes').then(note('asked')));
      return answer;
    },
  });
  assert.deepEqual([await resultOf(channel), ran], ['yes', ['asked']]);
});

test('a step that is called after the parking fails the message, and a return ends it', async (t) => {
  const opened = await open(t);
  const { channel } = opened;
  const { ran, note } = notes();
  channel.subscribe({
    async process(way, { step, messageId }) {
      await Promise.race([step.waitFor('never'), untilState(channel, messageId, 'parked').catch(() => {})]);
      if (way === 'throw') throw new Error('too late');
      return way === 'step' ? step.run('next', note('next')) : 'returned';
    },
  });
  assert.equal(await resultOf(channel, 'return'), 'returned');
  for (const [way, error] of [
    ['step', /"next" was called after .* inside a step/],
    ['throw', /inside a step[^]*too late/],
  ]) {
    const status = await untilState(channel, (await channel.publish(way, { maxRetries: 1 })).id, 'dead');
    assert.match(status.error, error);
    assert.equal(status.retried, way === 'throw' ? 1 : 0);
  }
  assert.deepEqual(ran, []);
});

test('a parked message keeps its group waiting, and no other', async (t) => {
  const opened = await open(t);
  const { channel } = opened;
  const ran = [];
  channel.subscribe({
    concurrency: 5,
    async process(name, { step }) {
      if (name.endsWith('1')) await step.waitFor('go');
      ran.push(name);
    },
  });
  await channel.configure({ concurrency: 2 }, { group: 'c' });
  const ids = {};
  for (const name of ['a1', 'a2', 'b2', 'c1', 'c01', 'c2'])
    ids[name] = (await channel.publish(name, { group: name[0] })).id;
  await until(async () => (await channel.stats()).parked === 3 && ran.length > 0, 'three to park');
  const [a] = await channel.groups({ search: 'a' });
  assert.deepEqual([a.state, a.parked, a.active, a.waiting, ran], ['parked', 1, 0, 1, ['b2']]);
  await channel.notify(ids.a1, 'go');
  await until(() => ran.length === 3, 'the group a');
  await channel.notify(ids.c01, 'go');
  await until(() => ran.length === 5, 'a turn of the group c');
  assert.deepEqual(ran, ['b2', 'a1', 'a2', 'c01', 'c2']);
  await channel.notify(ids.c1, 'go');
  await channel.configure({ concurrency: null }, { group: 'c' });
  await untilTidy(opened);
});

test("at a parking, middleware's next() resolves and the handler is left behind", async (t) => {
  const { queue, channel } = await open(t);
  const seen = [];
  queue.on('failed', () => seen.push('failed'));
  queue.use(async (_, next) => void seen.push(`next gave ${await next()}`));
  channel.subscribe({
    process: (_, { step }) => step.waitFor('go').finally(() => seen.push('finally')),
  });
  const { id } = await channel.publish({}, KEEP);
  await untilState(channel, id, 'parked');
  await channel.notify(id, 'go', 'yes');
  assert.equal(await channel.result(id), 'yes');
  assert.deepEqual(seen, ['next gave undefined', 'finally', 'next gave yes']);
});

test('a debounced message that is parked has begun, so a later publish does not replace it', async (t) => {
  const { channel } = await open(t);
  channel.subscribe({ process: async (message, { step }) => [message, await step.waitFor('go')] });
  const options = { debounce: { key: 'k', wait: 1 }, ...KEEP };
  const { id } = await channel.publish('first', options);
  await untilState(channel, id, 'parked');
  assert.equal((await channel.publish('second', options)).duplicate, false);
  await channel.notify(id, 'go', 1);
  assert.deepEqual(await channel.result(id), ['first', 1]);
});
