import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names } from '../support/lists.mjs';
import { CHANNEL, leasesPass, scenario } from '../support/scenario.mjs';
import { gate, until } from '../support/wait.mjs';

const MAX_DELIVERIES = 3;

/** Starts a worker whenever the last one has died, until the stream is empty. Returns them all. */
async function supervise({ worker, length }) {
  const workers = [];
  while ((await length()) > 0) {
    assert.ok(workers.length < 10, 'the crashes do not end');
    const current = await worker({ concurrency: 10, act: 'pause', maxDeliveries: MAX_DELIVERIES });
    workers.push(current);
    await until(async () => current.exit || (await length()) === 0, 'a crash, or the end');
  }
  await workers.at(-1).kill();
  return workers;
}

async function crashWhileHolding({ worker }, count) {
  const victim = await worker({ concurrency: count, act: 'hold' });
  await victim.started(count);
  await victim.kill();
}

describe('a poison message', { concurrency: true }, () => {
  const ways = { kill: 'kill -9', throwLater: 'an uncaught exception' };
  for (const [act, way] of Object.entries(ways)) {
    it(`that ends its process by ${way} becomes a dead letter alone`, async (t) => {
      const stage = await scenario(t);
      const [before, after] = [names(4, 'before'), names(4, 'after')];
      const messageIds = await stage.publish([...before, { name: 'poison', act }, ...after], {
        maxRetries: 5,
      });

      const workers = await supervise(stage);

      const dead = await stage.deadLetters(1);
      assert.deepEqual(
        dead.map(({ messageId, content, reason, retried }) => ({ messageId, content, reason, retried })),
        [{ messageId: messageIds[4], content: { name: 'poison', act }, reason: 'crashed', retried: 0 }],
      );
      const poisoned = workers.flatMap(({ starts }) => starts).filter(({ name }) => name === 'poison');
      assert.deepEqual(
        poisoned.map(({ deliveries }) => deliveries),
        [1, 2, 3],
      );
      const ended = new Set(workers.flatMap((one) => one.eventsOf('end').map(({ name }) => name)));
      ended.delete('poison');
      assertSameMembers([...ended], [...before, ...after]);
    });
  }

  it('is sought one suspect at a time, while other work goes on', async (t) => {
    const stage = await scenario(t);
    await stage.publish(names(3, 'suspect'));
    await crashWhileHolding(stage, 3);
    await crashWhileHolding(stage, 3);
    const { opened, open } = gate();
    const attempts = record(await stage.queue({ instanceId: 'judge' }), CHANNEL, {
      concurrency: 10,
      process: ({ name }) => name.startsWith('suspect') && opened,
    });

    await untilAttempts(attempts, 1);
    await leasesPass(1);
    await stage.publish(['bystander']);
    await until(async () => (await stage.length()) === 3, 'the bystander is done');

    assert.deepEqual(namesOf(attempts), ['suspect-0', 'bystander']);
    const claimed = (await stage.held()).filter(({ consumer }) => consumer === 'judge');
    assert.equal(claimed.length, 1, 'a suspect was claimed before it could start');
    open();
    await stage.emptied();
    assertSameMembers(namesOf(attempts), [...names(3, 'suspect'), 'bystander']);
  });

  it('keeps its count of crashes through a release', async (t) => {
    const stage = await scenario(t);
    await stage.publish(['job']);
    await crashWhileHolding(stage, 1);
    const second = await stage.worker({ act: 'hold' });
    await second.started(1);

    await second.call('close', { timeout: 1 });

    const attempts = record(await stage.queue(), CHANNEL);
    await untilAttempts(attempts, 1);
    assert.equal(attempts[0].context.deliveries, 2);
  });

  it('starts afresh when it is replayed', async (t) => {
    const stage = await scenario(t);
    const [messageId] = await stage.publish(['job']);
    await crashWhileHolding(stage, 1);
    const attempts = record(await stage.queue({ maxDeliveries: 1 }), CHANNEL);
    assert.equal((await stage.deadLetters(1))[0].reason, 'crashed');
    assert.equal(attempts.length, 0);

    await stage.operator.replay(CHANNEL, { all: true });

    await untilAttempts(attempts, 1);
    assert.deepEqual([attempts[0].context.messageId, attempts[0].context.deliveries], [messageId, 1]);
  });
});
