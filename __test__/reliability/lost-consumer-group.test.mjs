import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { names } from '../support/lists.mjs';
import { blockedReaders, GROUP, keyOf } from '../support/redis.mjs';
import { CHANNEL, LEASE, scenario, takeOverPasses } from '../support/scenario.mjs';
import { gate, until } from '../support/wait.mjs';

const WIPES = {
  FLUSHALL: ({ send }) => send('FLUSHALL'),
  DEL: ({ send }) => send('DEL', CHANNEL),
  'XGROUP DESTROY': ({ send }) => send('XGROUP', 'DESTROY', CHANNEL, GROUP),
  'SCRIPT FLUSH': ({ send }) => send('SCRIPT', 'FLUSH'),
  async 'a restart with no data'({ redis }) {
    await redis.stop('SIGKILL');
    await redis.start();
  },
};

describe('messages published before the group exists', () => {
  it('are delivered in order', async (t) => {
    const { publish, send, queue, emptied } = await scenario(t);
    await publish(names(50));
    assert.deepEqual(await send('XINFO', 'GROUPS', CHANNEL), []);

    const attempts = record(await queue(), CHANNEL);

    await emptied();
    assert.deepEqual(namesOf(attempts), names(50));
  });
});

describe('the queue goes on by itself', { concurrency: true }, () => {
  for (const [wipe, apply] of Object.entries(WIPES)) {
    it(`after ${wipe} during a blocked read, with retries, delays and dead letters`, async (t) => {
      const stage = await scenario(t);
      const attempts = record(await stage.queue(), CHANNEL, { process: fail });
      const options = { delay: 1, maxRetries: 1 };
      await stage.publish(['before'], options);
      await stage.deadLetters(1);
      await stage.operator.purge(CHANNEL, { all: true });
      await until(() => blockedReaders(stage.redis.client), 'a read blocks');

      await apply(stage);
      await stage.publish(['after'], options);

      assert.equal((await stage.deadLetters(1))[0].content.name, 'after');
      assert.deepEqual(namesOf(attempts), ['before', 'before', 'after', 'after']);
    });

    it(`after ${wipe} while a handler runs, which is not started a second time`, async (t) => {
      const stage = await scenario(t);
      await stage.publish(['running']);
      const { opened, open } = gate();
      const attempts = record(await stage.queue({ lease: LEASE }), CHANNEL, {
        concurrency: 5,
        process: ({ name }) => name === 'running' && opened,
      });
      await untilAttempts(attempts, 1);

      await apply(stage);
      await stage.publish(['after']);
      await untilAttempts(attempts, 2);
      await takeOverPasses();
      open();

      await stage.emptied();
      assert.deepEqual(namesOf(attempts), ['running', 'after']);
    });
  }

  it('after FLUSHALL, so that a later crash is still recovered within a lease', async (t) => {
    const stage = await scenario(t);
    const victim = await stage.worker({ act: 'hold' });
    await until(() => blockedReaders(stage.redis.client), 'a read blocks');

    await stage.send('FLUSHALL');
    await stage.publish(['job']);
    await victim.started(1);
    await victim.kill();

    const attempts = record(await stage.queue(), CHANNEL);
    await stage.emptied();
    assert.deepEqual(namesOf(attempts), ['job']);
  });

  it('after the lease records alone are deleted', async (t) => {
    const stage = await scenario(t);
    await stage.publish(['job']);
    const victim = await stage.worker({ act: 'hold' });
    await victim.started(1);

    assert.equal(await stage.send('DEL', keyOf(CHANNEL, 'leases')), 1);
    await until(() => stage.send('EXISTS', keyOf(CHANNEL, 'leases')), 'the lease is recorded again');
    await victim.kill();

    const attempts = record(await stage.queue(), CHANNEL);
    await stage.emptied();
    assert.deepEqual(namesOf(attempts), ['job']);
  });
});
