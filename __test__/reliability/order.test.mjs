import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { messagesOf, record } from '../support/handlers.mjs';
import { assertSameMembers, range } from '../support/lists.mjs';
import { publishAll } from '../support/queue.mjs';
import { connectClient, GROUP, serverConnections } from '../support/redis.mjs';
import { CHANNEL, ENDLESS_LEASE, scenario } from '../support/scenario.mjs';
import { gate, until } from '../support/wait.mjs';

const BACKLOG = range(1000);

/** One consumer works on a backlog, and stands at the first message from `from` on that has others read behind it. */
async function stopMidway(stage, { from = 300, store = publishAll } = {}) {
  await store(stage.operator, CHANNEL, BACKLOG);
  const worker = await stage.queue({ lease: ENDLESS_LEASE, instanceId: 'worker' });
  const { opened, open } = gate();
  let standsAt;
  async function standIfReadAhead(message, id) {
    if ((await stage.held()).at(-1).id === id) return;
    standsAt = message;
    await opened;
  }
  const attempts = record(worker, CHANNEL, {
    process: (message, { id }) => message >= from && !standsAt && standIfReadAhead(message, id),
  });
  await until(() => standsAt, 'a handler stands before messages that were read ahead');
  const released = () =>
    until(async () => {
      const own = (await stage.held()).filter(({ consumer }) => consumer === 'worker');
      return own.length === 1;
    }, 'only the running message is held');
  return { worker, attempts, standsAt, open, released };
}

async function closeCleanly({ worker, open, released }) {
  const closed = worker.close();
  await released();
  open();
  await closed;
}

async function drainBySuccessor(stage) {
  const attempts = record(await stage.queue(), CHANNEL);
  await stage.emptied();
  return attempts;
}

const assertNothingSpent = (attempts) =>
  assert.deepEqual(
    attempts.filter(({ context }) => context.deliveries !== 1 || context.retried !== 0),
    [],
  );

describe('one instance at concurrency 1 keeps publish order', { concurrency: 3 }, () => {
  for (const [when, endsFirst] of [
    ['after the running handler has ended', true],
    ['while the running handler goes on', false],
  ]) {
    it(`through a pause that ends ${when}`, async (t) => {
      const stage = await scenario(t);
      const { attempts, open, released } = await stopMidway(stage);

      await stage.operator.pause(CHANNEL);
      await released();
      if (endsFirst) {
        open();
        await until(async () => (await stage.held()).length === 0, 'the handler has ended');
      }
      await stage.operator.resume(CHANNEL);
      open();

      await stage.emptied();
      assert.deepEqual(messagesOf(attempts), BACKLOG);
      assertNothingSpent(attempts);
    });
  }

  it('through a clean restart', async (t) => {
    const stage = await scenario(t);
    const first = await stopMidway(stage);

    await closeCleanly(first);

    const attempts = [...first.attempts, ...(await drainBySuccessor(stage))];
    assert.deepEqual(messagesOf(attempts), BACKLOG);
    assertNothingSpent(attempts);
  });

  it('through a restart that gives up on the running handler', async (t) => {
    const stage = await scenario(t);
    const { worker, standsAt } = await stopMidway(stage);

    await worker.close({ timeout: 50 });

    const attempts = await drainBySuccessor(stage);
    assert.deepEqual(messagesOf(attempts), BACKLOG.slice(standsAt));
    assertNothingSpent(attempts);
  });

  it('through restart after restart', async (t) => {
    const stage = await scenario(t);
    await publishAll(stage.operator, CHANNEL, BACKLOG);
    const seen = [];
    while (seen.length < BACKLOG.length) {
      const worker = await stage.queue();
      const [stopAt, enough] = [Math.min(seen.length + 150, BACKLOG.length), gate()];
      worker.subscribe(CHANNEL, {
        process: (message) => seen.push(message) === stopAt && enough.open(),
      });
      await enough.opened;
      await worker.close();
    }
    assert.deepEqual(seen, BACKLOG);
  });
});

describe('giving back what was read ahead', { concurrency: 3 }, () => {
  it('wakes a peer that is blocked in a read', async (t) => {
    const stage = await scenario(t);
    // Each in a millisecond of its own, so that the consumer group goes back to the end of the one before.
    const add = (number) =>
      stage.send('XADD', CHANNEL, `${Date.UTC(2020, 0) + number}-0`, 'content', number, 'options', '{}');
    const store = () => Promise.all(BACKLOG.map(add));
    const first = await stopMidway(stage, { from: BACKLOG.length - 5, store });
    await until(async () => (await stage.operator.stats(CHANNEL)).waiting === 0, 'all is read');
    const peer = await connectClient(t, stage.redis.url);
    await peer.clientSetName('peer');
    let woken;
    const read = ['XREADGROUP', 'GROUP', GROUP, 'peer', 'COUNT', '1', 'BLOCK', '0', 'STREAMS', CHANNEL, '>'];
    peer.sendCommand(read).then(
      (reply) => (woken = reply),
      () => {},
    );
    const isBlocked = ({ name, flags }) => name === 'peer' && flags.includes('b');
    await until(async () => (await serverConnections(stage.redis.client)).some(isBlocked), 'the peer blocks');

    await closeCleanly(first);

    const [[, [[, [, content]]]]] = await until(() => woken, 'the read returns');
    assert.equal(JSON.parse(content), first.standsAt + 1);
  });

  it('loses and doubles nothing when another consumer holds a later entry', async (t) => {
    const stage = await scenario(t);
    const first = await stopMidway(stage);
    await stage.publish(['later']);
    await stage.abandon('other', 1);
    const others = async () => (await stage.held()).filter(({ consumer }) => consumer === 'other');
    const [{ id }] = await others();
    const [[, [, content]]] = await stage.send('XRANGE', CHANNEL, id, id);

    await closeCleanly(first);
    const rest = record(await stage.queue(), CHANNEL);
    await until(async () => (await stage.length()) === 1, 'all but the held entry are done');

    assertSameMembers(
      [...messagesOf([...first.attempts, ...rest]), JSON.parse(content)],
      [...BACKLOG, { name: 'later' }],
    );
    assertNothingSpent(rest);
    assert.deepEqual(
      (await others()).map((entry) => [entry.id, entry.deliveries]),
      [[id, 1]],
    );
  });
});
