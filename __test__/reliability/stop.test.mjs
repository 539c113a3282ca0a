import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names, range } from '../support/lists.mjs';
import { blockedReaders } from '../support/redis.mjs';
import { CHANNEL, ENDLESS_LEASE, LEASE, leasesPass, scenario } from '../support/scenario.mjs';
import { gate, until } from '../support/wait.mjs';

const STOPS = {
  'close twice': (queue) => Promise.all([queue.close(), queue.close()]),
  drain: (queue) => queue.drain(),
  unsubscribe: (queue) => queue.unsubscribe(CHANNEL),
  'unsubscribe twice, then close'(queue) {
    queue.unsubscribe(CHANNEL);
    queue.unsubscribe(CHANNEL);
    return queue.close();
  },
};

describe('a stop in mid-flight', { concurrency: true }, () => {
  for (const [name, stop] of Object.entries(STOPS)) {
    it(`by ${name} strands and repeats nothing, at any instant`, async (t) => {
      const stage = await scenario(t);
      const queue = await stage.queue({ lease: ENDLESS_LEASE });
      const [published, ran] = [[], []];
      const event = { concurrency: 4, process: (message) => (ran.push(message.name), nextTurn()) };

      for (const instant of range(12)) {
        const batch = names(60, `round-${instant}`);
        published.push(...batch);
        const publishing = stage.publish(batch);
        await queue.connect();
        queue.subscribe(CHANNEL, event);
        if (instant > 0) await sleep(instant);
        await stop(queue);
        await publishing;
        if (name === 'unsubscribe')
          await until(async () => (await stage.held()).length === 0, 'nothing is held');
        else assert.deepEqual(await stage.held(), []);
      }

      const rest = record(await stage.queue(), CHANNEL);
      await stage.emptied();
      assertSameMembers([...ran, ...namesOf(rest)], published);
    });
  }

  it('releases a message whose read was still on its way', async (t) => {
    const stage = await scenario(t);
    const link = await stage.proxy();
    const queue = await stage.queue({ url: link.url, lease: ENDLESS_LEASE });
    const attempts = record(queue, CHANNEL);
    await until(() => blockedReaders(stage.redis.client), 'a read blocks');
    link.stall();
    await stage.publish(['job']);
    await until(async () => (await stage.held()).length === 1, 'Redis has handed the message over');

    const closed = queue.close();
    link.restore();
    await closed;

    assert.deepEqual([attempts.length, await stage.held(), await stage.length()], [0, [], 1]);
  });

  it('releases a large message whose read is slow to arrive', async (t) => {
    const stage = await scenario(t);
    const link = await stage.proxy();
    const queue = await stage.queue({ url: link.url, lease: ENDLESS_LEASE });
    const begun = link.stallWithin(/large-job/);
    record(queue, CHANNEL);
    await stage.publish([{ name: 'large-job', body: 'x'.repeat(15e6) }]);
    await begun;
    await queue.health();

    queue.unsubscribe(CHANNEL);
    await leasesPass(1.5);
    link.restore();

    await until(async () => (await stage.held()).length === 0, 'the message is released');
    assert.equal(await stage.length(), 1);
  });

  it('followed at once by subscribe neither repeats a running message nor serves the old handler', async (t) => {
    const stage = await scenario(t);
    const queue = await stage.queue();
    await stage.publish(['running']);
    const { opened, open } = gate();
    const before = record(queue, CHANNEL, { process: () => opened });
    await untilAttempts(before, 1);

    queue.unsubscribe(CHANNEL);
    const after = record(queue, CHANNEL, { concurrency: 5 });
    await stage.publish(['next']);
    open();

    await stage.emptied();
    assert.deepEqual([namesOf(before), namesOf(after)], [['running'], ['next']]);
  });

  it('from inside a handler starts nothing more', async (t) => {
    const stage = await scenario(t);
    const queue = await stage.queue({ lease: ENDLESS_LEASE });
    await stage.publish(names(400));
    const { opened, open } = gate();
    const attempts = record(queue, CHANNEL, {
      process: ({ name }) => void (name === 'job-300' && queue.close().then(open)),
    });

    await opened;

    assert.deepEqual([attempts.length, await stage.held(), await stage.length()], [301, [], 99]);
  });

  for (const [state, begin] of Object.entries({ gone: 'refuse', silent: 'stall' })) {
    it(`ends with Redis ${state}, and the unwritten outcome runs again elsewhere`, async (t) => {
      const stage = await scenario(t);
      const link = await stage.proxy();
      const queue = await stage.queue({ url: link.url, lease: LEASE });
      await stage.publish(['job']);
      const { opened, open } = gate();
      await untilAttempts(record(queue, CHANNEL, { concurrency: 2, process: () => opened }), 1);
      link[begin]();

      void queue.close();
      open();

      await until(() => !queue.isConnected(), 'close ends');
      const attempts = record(await stage.queue(), CHANNEL);
      await stage.emptied();
      assert.deepEqual(namesOf(attempts), ['job']);
    });
  }
});

describe('a publish while stopping is stored', { concurrency: true }, () => {
  for (const method of ['close', 'drain']) {
    for (const [manner, awaited] of Object.entries({ awaits: true, 'does not await': false })) {
      it(`when a handler ${manner} it during ${method}`, async (t) => {
        const stage = await scenario(t);
        const queue = await stage.queue();
        await stage.publish(['job']);
        const { opened, open } = gate();
        let published;
        const process = async () => {
          await opened;
          published = queue.publish('follow-ups', 'next step');
          if (awaited) await published;
        };
        await untilAttempts(record(queue, CHANNEL, { concurrency: 2, process }), 1);
        await until(() => blockedReaders(stage.redis.client), 'a read blocks');

        const stopped = queue[method]();
        await until(async () => (await blockedReaders(stage.redis.client)) === 0, 'reading has stopped');
        open();
        await stopped;

        await published;
        assert.deepEqual([await stage.send('XLEN', 'follow-ups'), await stage.length()], [1, 0]);
      });
    }
  }

  it('when close follows several flushes that nobody awaits', async (t) => {
    const stage = await scenario(t);
    const queue = await stage.queue();
    const published = range(1000).map((index) => queue.publish(CHANNEL, index));

    await queue.close();

    assert.equal(await stage.length(), 1000);
    await Promise.all(published);
  });
});
