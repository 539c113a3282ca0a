import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { describe, test } from 'node:test';
import { ONE_SERVER, channelsForFile } from '../support/channel.mjs';
import { range } from '../support/lists.mjs';
import { GROUP, keyOf } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { startUserProgram } from '../support/user-program.mjs';
import { aborted, gate, until } from '../support/wait.mjs';
import { KEEP, fail, notes, resultAfterWake, resultOf, stateOf, untilState, untilTidy } from './support.mjs';

const open = await channelsForFile();
const KINDS = Object.entries({ plain: {}, grouped: { group: 'g' } });

/** Sends Redis the bytes that a proxy has seen, and waits until it has answered. */
async function sendAgain(url, text) {
  await once(net.connect(new URL(url).port, '127.0.0.1').end(text, 'latin1').resume(), 'close');
}

describe('a message is handed on', { concurrency: true }, () => {
  for (const [kind, options] of KINDS) {
    test(`after a kill, a ${kind} one runs only the step that was not stored, with the same key`, async (t) => {
      const { url, channel } = await open(t, {}, { lease: 1000 });
      const { id } = await channel.publish({}, { ...options, ...KEEP });
      const first = startUserProgram(t, 'stepper', [url, channel.name]);
      const key = await until(() => first.stdout.find((line) => /^\w{32}$/.test(line)), 'the second step');
      await first.kill();
      channel.subscribe({
        process: async (_, { step }) => [
          await step.run('charge', () => 'charged again'),
          await step.run('ship', (context) => context.key),
        ],
      });
      assert.deepEqual(await channel.result(id), ['charged by the first', key]);
    });

    test(`a stop stores the running step of a ${kind} one, starts no more, and keeps it from the stream`, async (t) => {
      const opened = await open(t);
      const { channel, queue, call, connect } = opened;
      const { ran, note } = notes();
      const [started, stopped] = [gate(), gate()];
      const process = async (_, { step, retried, deliveries }) => {
        try {
          await step.run('first', () => (started.open(), stopped.opened.then(note('first'))));
          await step.run('second', note(`second, ${retried} ${deliveries}`));
        } finally {
          ran.push('finally');
        }
      };
      channel.subscribe({ process });
      await channel.publish({}, options);
      await started.opened;
      const drained = queue.drain();
      stopped.open();
      await drained;
      assert.deepEqual(
        [ran, await call('XLEN', channel.name), (await channel.stats()).waiting],
        [['first'], 0, 1],
      );
      (await connect()).channel.subscribe({ process });
      await untilTidy(opened);
      assert.deepEqual(ran, ['first', 'second, 0 1', 'finally']);
    });

    test(
      `a worker that is cut off starts no step of a ${kind} one that another has taken over`,
      ONE_SERVER,
      async (t) => {
        const opened = await open(t, {}, { lease: 1000 });
        const proxy = await opened.proxy();
        const cutOff = await opened.connect({ url: proxy.url, lease: 1000 });
        const { ran, note } = notes();
        const [charged, late, called] = [gate(), gate(), gate()];
        const handler =
          (who, between) =>
          async (_, { step }) => {
            await step.run('charge', note(`charge ${who}`));
            await between?.();
            const shipping = step.run('ship', note(`ship ${who}`));
            if (between) called.open();
            await shipping;
          };
        cutOff.channel.subscribe({ process: handler('first', () => (charged.open(), late.opened)) });
        const { id } = await opened.channel.publish({}, { ...options, ...KEEP });
        await charged.opened;
        proxy.stall();
        opened.channel.subscribe({ process: handler('second') });
        await opened.channel.result(id);
        late.open();
        await called.opened;
        proxy.restore();
        await cutOff.channel.unsubscribe();
        assert.deepEqual(ran, ['charge first', 'ship second']);
      },
    );

    test(
      `a worker that was cut off goes on with a ${kind} one that nobody has taken over`,
      ONE_SERVER,
      async (t) => {
        const opened = await open(t);
        const proxy = await opened.proxy();
        const { channel } = await opened.connect({ url: proxy.url, lease: 1000 });
        channel.subscribe({
          async process(_, { step, deliveries }) {
            await step.run('charge', () => {});
            const since = (proxy.stall(), Date.now());
            await until(() => Date.now() > since + 1000, 'the lease is over');
            const shipping = step.run('ship', () => deliveries);
            setImmediate(() => proxy.restore());
            return shipping;
          },
        });
        assert.equal(await resultOf(opened.channel, {}, options), 1);
      },
    );

    test(`after a requeue of a ${kind} one, the late step is not stored and reaches no catch`, async (t) => {
      const { channel, connect } = await open(t);
      const { ran, note } = notes();
      const [started, late] = [gate(), gate()];
      channel.subscribe({
        process: (_, { step }) =>
          step.run('work', () => (started.open(), late.opened.then(() => 'late'))).finally(note('settled')),
      });
      const { id } = await channel.publish({}, { ...options, ...KEEP });
      await started.opened;
      (await connect()).channel.subscribe({
        process: async (_, { step }) =>
          (await step.run('work', () => 'in time')) + (await step.waitFor('go')),
      });
      await channel.requeue([id]);
      await untilState(channel, id, 'parked');
      late.open();
      await channel.unsubscribe();
      await channel.notify(id, 'go', '!');
      assert.deepEqual([await channel.result(id), ran], ['in time!', []]);
    });
  }

  test('a stop that times out does not store what an aborted step returns', async (t) => {
    const { channel, queue, connect } = await open(t);
    const started = gate();
    channel.subscribe({
      process: (_, { step }) =>
        step.run('work', ({ signal }) => (started.open(), aborted(signal).then(() => 'half'))),
    });
    const { id } = await channel.publish({}, KEEP);
    await started.opened;
    await queue.drain({ timeout: 1 });
    (await connect()).channel.subscribe({ process: (_, { step }) => step.run('work', () => 'whole') });
    assert.equal(await channel.result(id), 'whole');
  });

  test('a deadline counts each run by itself, and reaches no catch', async (t) => {
    const { channel, queue } = await open(t, {}, { deadline: 1000 });
    const { ran, note } = notes();
    const hung = gate();
    channel.subscribe({
      async process(_, { step, retried }) {
        await step.sleep('long', 1100);
        await step.run('first', note('first'));
        const work = () =>
          retried === 0 ? hung.opened.then(() => Promise.reject(new Error('late'))) : 'done';
        return step.run('second', work).catch(note('caught'));
      },
    });
    assert.equal(await resultOf(channel, {}, { maxRetries: 1 }), 'done');
    await until(async () => (await queue.health()).hungHandlers === 1, 'the step to show as hung');
    hung.open();
    await until(async () => (await queue.health()).hungHandlers === 0, 'its end');
    assert.deepEqual(ran, ['first']);
  });

  test('a stored step does not run again when Redis loses the consumer group', async (t) => {
    const { channel, call } = await open(t);
    const { ran, note } = notes();
    channel.subscribe({
      async process(_, { step }) {
        await step.run('first', note('first'));
        await step.run('second', async () => {
          if (ran.push('second') === 2) await call('XGROUP', 'DESTROY', channel.name, GROUP);
        });
        await step.run('third', note('third'));
      },
    });
    await resultOf(channel);
    assert.deepEqual(
      ran.filter((name) => name !== 'second'),
      ['first', 'third'],
    );
  });

  test('the handler of a parked message is collected', async (t) => {
    const { url, channel } = await open(t);
    const program = startUserProgram(t, 'parker', [url, channel.name], ['--expose-gc']);
    await program.untilPrinted('20 collected');
    assert.equal((await program.untilExit()).code, 0);
  });

  test('a step that awaits the stop of its own channel is told so', async (t) => {
    const { channel } = await open(t);
    channel.subscribe({
      process: (_, { step }) =>
        step.run('stop', async () => await channel.unsubscribe()).catch(({ code }) => code),
    });
    assert.equal(await resultOf(channel), 'AWAITED_IN_HANDLER');
  });
});

describe('nothing is done twice', { concurrency: true, ...ONE_SERVER }, () => {
  const REQUESTS = {
    'a step': /"name":"charge"/,
    'the children': /is_settled/,
    'a parking': /wake_at/,
    'an offer of children': /queueChild/,
    "a step's publish": /valid_until[^]*"receipt"|"receipt"[^]*valid_until/,
    "children's ends": /d"shipped/,
    'a notification': /max_unread/,
  };
  for (const [what, request] of Object.entries(REQUESTS)) {
    test(`when the reply to ${what} is lost`, async (t) => {
      const opened = await open(t);
      const proxy = await opened.proxy();
      const { channel } = await opened.connect({ url: proxy.url });
      const { ran, note } = notes();
      channel.subscribe({
        concurrency: 3,
        async process(message, { step }) {
          if (message !== 'order') return (ran.push(message), `shipped ${message}`);
          await step.run('charge', note('charge'));
          await step.publish('mail', channel, 'receipt');
          const results = await step.map('ship', channel, ['a', 'b']);
          const votes = [await step.waitFor('first', { event: 'vote' })];
          votes.push(await step.waitFor('second', { event: 'vote', timeout: 0 }).catch(({ code }) => code));
          ran.push([...results, ...votes].join());
        },
      });
      const lost = proxy.loseReply({ request, reply: /^(?!-NOSCRIPT)/ });
      await channel.notify((await opened.channel.publish('order')).id, 'vote', 'yes');
      await lost;
      await untilTidy(opened);
      assert.deepEqual(ran.toSorted(), ['a', 'b', 'charge', 'receipt', 'shipped a,shipped b,yes,TIMEOUT']);
    });
  }

  test('when the network delivers a request again, after a later one', async (t) => {
    const opened = await open(t);
    const proxy = await opened.proxy();
    const { channel } = await opened.connect({ url: proxy.url });
    let [sent, tries] = [undefined, 0];
    const isFailure = (text) => text.startsWith('*') && text.includes('"retried":1') && (sent ??= text);
    void proxy.loseReply({ request: { test: isFailure }, reply: /no reply has this/ });
    channel.subscribe({
      async process(_, { step }) {
        await step.run('charge', () => ++tries === 1 && fail('once'), { maxRetries: 1 });
        await step.run('meanwhile', () => sendAgain(opened.url, sent));
        await step.sleep('pause', HOUR);
      },
    });
    await resultAfterWake(channel);
    assert.equal(tries, 2);
  });

  for (const way of ['map', 'publish']) {
    test(`when a relay is cut off after a ${way}, and when its request comes again much later`, async (t) => {
      const [above, below] = [await open(t, {}, { lease: 1000 }), await open(t)];
      const process = async (_, { step }) =>
        void (await (way === 'map'
          ? step.map('x', below.channel.name, ['child'])
          : step.publish('x', below.channel.name, 'child')));
      const ran = [];
      below.channel.subscribe({ process: (name) => void ran.push(name) });
      // So that Redis has the scripts.
      above.channel.subscribe({ process });
      await above.channel.publish({});
      await until(() => ran.length === 1, 'the first child');
      await untilTidy(above, below);
      await above.channel.unsubscribe();

      const proxy = await above.proxy();
      let sent;
      const stalled = proxy.stallAfter({ test: (text) => text.includes('valid_until') && (sent = text) });
      const cutOff = await above.connect({ url: proxy.url });
      cutOff.channel.subscribe({ process });
      await above.channel.publish({});
      await stalled;
      above.channel.subscribe({ process });
      await untilTidy(above, below);

      const again = async (text) => {
        await sendAgain(above.url, text);
        await below.channel.settled();
      };
      await again(sent);
      // As it is a minute later: the receipt has gone, and the request's time is past.
      await below.call('UNLINK', keyOf(below.channel.name, 'queue-receipts'));
      await again(sent.replace(/(valid_until\xcf..)./s, '$1\0'));
      assert.equal(ran.length, 2);
      await again(sent);
      assert.equal(ran.length, 3, 'nothing else had kept it out');
    });
  }
});

test(
  "a map's concurrency holds when its children end before their offer is reported",
  ONE_SERVER,
  async (t) => {
    const [above, below] = [await open(t, {}, { lease: 1000 }), await open(t)];
    const process = (count, { step }) => step.map('x', below.channel.name, range(count), { concurrency: 4 });
    let most = 0;
    below.channel.subscribe({
      concurrency: 20,
      async process() {
        const { waiting, active } = await below.channel.stats();
        most = Math.max(most, waiting + active);
      },
    });
    // So that Redis has the scripts.
    above.channel.subscribe({ process });
    await resultOf(above.channel, 1);
    await above.channel.unsubscribe();

    const proxy = await above.proxy();
    const stalled = proxy.stallAfter(/queueChild/);
    (await above.connect({ url: proxy.url })).channel.subscribe({ process });
    const result = resultOf(above.channel, 40);
    await stalled;
    above.channel.subscribe({ process });
    assert.deepEqual([(await result).length, most], [40, 4]);
  },
);

describe('no parent sticks', { concurrency: true }, () => {
  test('a child that Redis has lost fails its step, and a retry publishes only that one', async (t) => {
    const [{ channel, queue }, below] = [await open(t), await open(t)];
    const errors = [];
    queue.on('failed', ({ error }) => errors.push(error.message));
    channel.subscribe({
      process: (_, { step }) => step.map('all', below.channel, range(2), { concurrency: 1 }),
    });
    const { id } = await channel.publish({}, { maxRetries: 1, ...KEEP });
    await until(async () => (await below.channel.stats()).waiting === 1, 'the first child');
    await below.call('UNLINK', ...(await below.call('KEYS', keyOf(below.channel.name, 'queue-*'))));
    const ran = [];
    below.channel.subscribe({ process: (number) => (ran.push(number), number) });
    assert.deepEqual(
      [await channel.result(id, { timeout: 30_000 }), ran],
      [
        [0, 1],
        [1, 0],
      ],
    );
    assert.match(errors.join(), /^1 of 2 children failed.*Redis has lost it/);
  });

  test("a child's end reaches its parent when the child's last worker is cut off", ONE_SERVER, async (t) => {
    const [{ channel }, below] = [await open(t), await open(t)];
    channel.subscribe({ process: (_, { step }) => step.call('one', below.channel, {}) });
    const proxy = await below.proxy();
    const worker = await below.connect({ url: proxy.url });
    const results = ['so that Redis has the script', 'the result'];
    worker.channel.subscribe({ process: () => results.shift() });
    await resultOf(channel);
    const stalled = proxy.stallAfter(/the result/);
    const result = resultOf(channel);
    await stalled;
    assert.equal(await result, 'the result');
  });

  test('a parked message whose place was deleted by hand is parked again', async (t) => {
    const { channel, call } = await open(t);
    channel.subscribe({ process: (_, { step }) => step.waitFor('go') });
    const { id } = await channel.publish({}, { group: 'g' });
    await untilState(channel, id, 'parked');
    await call('UNLINK', keyOf(channel.name, 'queue-parked'));
    await until(async () => (await channel.parked()).length === 1, 'it is listed again');
    assert.equal(stateOf((await channel.status(id)).steps, 'go'), 'waiting');
  });
});
