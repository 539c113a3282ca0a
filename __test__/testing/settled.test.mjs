import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ONE_SERVER } from '../support/channel.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue, createQueue, queueError } from '../support/queue.mjs';
import { gate } from '../support/wait.mjs';
import { collect, HOUR, testQueuesForFile } from './open.mjs';

const { open, url } = await testQueuesForFile();
const PATIENT = { timeout: 30_000 };

/** It takes its time, as one that asks a database does. */
const slowSchema = {
  '~standard': { version: 1, vendor: 'test', validate: (value) => sleep(15, { value }) },
};

/** Passes a number to and fro between two channels, one less each time. */
function bounce(queue, { isAwaited, options }) {
  const [channels, seen] = [['ping', 'pong'].map((name) => queue.channel(name, options)), []];
  for (const [at, channel] of channels.entries()) {
    collect(channel, (left) => {
      seen.push(left);
      const sent = left > 0 && channels[1 - at].publish(left - 1);
      return isAwaited ? sent : undefined;
    });
  }
  return seen;
}

for (const [how, way] of Object.entries({
  awaited: { isAwaited: true },
  'not awaited': { isAwaited: false },
  'not awaited, with a priority': { isAwaited: false, options: { priority: 1 } },
  'not awaited, behind an asynchronous schema': { isAwaited: false, options: { schema: slowSchema } },
})) {
  test(`a chain from one channel to another and back is waited for: ${how}`, async (t) => {
    const { queue } = await open(t);
    const seen = bounce(queue, way);
    for (let round = 1; round <= 5; round++) {
      void queue.channel('ping', way.options).publish(7);
      await queue.settled(PATIENT);
      assert.equal(seen.length, 8 * round);
    }
  });
}

test('a channel alone waits for what its handler publishes to it, behind a schema too', async (t) => {
  const { queue } = await open(t);
  const countdown = queue.channel('countdown', { schema: slowSchema });
  const seen = collect(countdown, (left) => void (left > 0 && countdown.publish(left - 1)));
  await countdown.publish(5);
  await countdown.settled(PATIENT);
  assert.deepEqual(seen, [5, 4, 3, 2, 1, 0]);
});

test(
  'work of another instance can not dodge it, by being in whichever channel is not being read',
  ONE_SERVER,
  async (t) => {
    const proxy = await proxyForTest(t, url);
    const { queue, prefix } = await open(t, { url: proxy.url });
    // So many that the first and the last are not read together.
    for (let at = 0; at < 63; at++) queue.channel(`m${at}`);
    const [first, last] = ['a', 'z'].map((name) => queue.channel(name).name);
    await queue.settled(PATIENT);

    const worker = await connectQueue(t, { url, prefix });
    let [hop, hops] = [gate(), 0];
    for (const [from, to] of [
      [first, last],
      [last, first],
    ]) {
      collect(worker.channel(from), async () => {
        await hop.opened;
        hop = gate();
        if (++hops < 6) await worker.publish(to, 'on');
      });
    }
    await worker.publish(last, 'start');
    const settled = queue.settled(PATIENT);
    // Each time that the channel without the message has been read, the message moves there.
    for (let at = 0; at < 6; at++) {
      const wasRead = proxy.stallAfter(new RegExp(`${at % 2 ? last : first}}:stream`)).then(() => true);
      assert.ok(await Promise.race([wasRead, settled]), `it resolved after ${hops} of 6 hops`);
      hop.open();
      await worker.channel(at % 2 ? first : last).settled(PATIENT);
      proxy.restore();
    }
    proxy.restore();
    await settled;
    assert.equal(hops, 6);
  },
);

test('children, their ends and their parents are waited for, also when their channel is full', async (t) => {
  const { queue, prefix } = await open(t);
  const parents = queue.channel('parents');
  const worker = await connectQueue(t, { url, prefix });
  await worker.channel('children').configure({ maxLen: 2 });
  collect(worker.channel('children'), (number) => number + 1);
  const results = [];
  collect(parents, async (_, { step }) => {
    const one = await step.call('one', 'children', 0);
    results.push(await step.map('more', 'children', [one, 2, 3, 4, 5]));
  });
  for (let round = 1; round <= 5; round++) {
    await parents.publish('parent');
    await queue.settled(PATIENT);
    assert.deepEqual([results.length, results.at(-1)], [round, [2, 3, 4, 5, 6]]);
  }
});

test('what is not due is not waited for, and nor is a parent of that', async (t) => {
  const { queue } = await open(t);
  const [parents, children] = ['parents', 'children'].map((name) => queue.channel(name));
  collect(children);
  collect(parents, (_, { step }) => step.call('late', children, 1, { delay: HOUR }), { concurrency: 50 });
  await Promise.all(Array.from({ length: 300 }, (_, at) => parents.publish(at)));
  await queue.settled(PATIENT);
  assert.deepEqual([(await parents.stats()).parked, (await children.stats()).delayed], [300, 300]);
});

test('the timeout names the channel and the cause', async (t) => {
  const { queue } = await open(t);
  await queue.settled();
  await queue.publish('mail', 'hello');
  await assert.rejects(queue.settled({ timeout: 500 }), queueError('TIMEOUT', '"mail"', 'no subscriber'));
  await queue.pause('mail');
  await assert.rejects(queue.settled({ timeout: 500 }), queueError('TIMEOUT', '"mail"', 'paused'));
  await assert.rejects(queue.settled({ timout: 1 }), queueError('INVALID_OPTION', 'timout'));
  await assert.rejects(createQueue(t, { url }).settled(), queueError('NOT_CONNECTED'));
});
