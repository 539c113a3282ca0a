import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names } from '../support/lists.mjs';
import { assertOneOutageLogged, logged, outageBegins } from '../support/logs.mjs';
import { connectClient, redisForTest } from '../support/redis.mjs';
import {
  CHANNEL,
  DURABLE,
  leasesPass,
  restartLoading,
  scenario,
  takeOverPasses,
} from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';
import { assertOutlived, working } from './sickness.mjs';

const setting = (name, sick, well) => async (stage) => {
  await stage.send('CONFIG', 'SET', name, sick);
  return () => stage.send('CONFIG', 'SET', name, well);
};

async function demote(stage) {
  const unreachablePrimary = await stage.proxy();
  unreachablePrimary.refuse();
  await stage.send('REPLICAOF', '127.0.0.1', unreachablePrimary.port);
  return () => stage.send('REPLICAOF', 'NO', 'ONE');
}

/** Each begins a sickness and returns its cure. */
const SICKNESSES = {
  'a read-only server': demote,
  'a server out of memory': setting('maxmemory', 1, 0),
  'a server short of replicas': setting('min-replicas-to-write', 1, 0),
  async 'a server with no room for clients'(stage, link) {
    const cure = await setting('maxclients', 1, 1000)(stage);
    link.cut();
    return cure;
  },
  async "a server busy with another client's script"({ redis, send }, _, t) {
    await send('CONFIG', 'SET', 'lua-time-limit', 10);
    const endless = (await connectClient(t, redis.url)).sendCommand(['EVAL', 'while true do end', '0']);
    const killed = assert.rejects(endless);
    await until(() => send('EXISTS', CHANNEL).then(() => false, Boolean), 'the server is busy');
    return () => Promise.all([send('SCRIPT', 'KILL'), killed]);
  },
};

describe('a sick server:', { concurrency: true }, () => {
  describe('connected but not served:', () => {
    for (const [sickness, begin] of Object.entries(SICKNESSES)) {
      it(`${sickness} is noticed, logged once and outlived`, (t) => assertOutlived(t, begin));
    }

    it('a server that is loading its data is waited for', async (t) => {
      const { stage, link, queue, attempts } = await working(t, DURABLE);
      const answeredLoading = link.loseReply({ reply: /-LOADING/ });
      const finish = await restartLoading(stage.redis);

      const published = queue.publish(CHANNEL, { name: 'during' });
      await Promise.all([answeredLoading, outageBegins(queue)]);
      await leasesPass(0.5);
      await Promise.all([published, finish()]);

      await stage.emptied();
      assert.deepEqual(namesOf(attempts), ['before', 'during']);
      await assertOneOutageLogged(queue);
    });

    it('a demoted primary is left for the server that its address now leads to', async (t) => {
      const { stage, link, queue, attempts } = await working(t);
      const promoted = await redisForTest(t);

      link.retarget(promoted.url);
      await demote(stage);
      await queue.publish(CHANNEL, { name: 'after' });

      await untilAttempts(attempts, 2);
      assert.deepEqual(namesOf(attempts), ['before', 'after']);
    });

    it('a server out of memory is still drained, by an instance that starts then', async (t) => {
      const stage = await scenario(t);
      await stage.publish(['first']);
      const earlier = await stage.queue();
      await untilAttempts(record(earlier, CHANNEL), 1);
      await earlier.close();
      await stage.publish(['failing', ...names(50)]);
      const cure = await SICKNESSES['a server out of memory'](stage);

      const attempts = record(await stage.queue(), CHANNEL, {
        process: ({ name }) => name === 'failing' && fail(),
      });

      await until(async () => (await stage.length()) <= 1, 'the messages that succeed are acknowledged');
      await cure();
      assert.equal((await stage.deadLetters(1))[0].content.name, 'failing');
      assert.deepEqual(namesOf(attempts), ['failing', ...names(50)]);
    });

    it('a server out of memory is drained by the first worker that a channel ever has', async (t) => {
      const stage = await scenario(t);
      await stage.publish(['failing', ...names(50)]);
      await stage.publish(['delayed'], { delay: 1 });
      await SICKNESSES['a server out of memory'](stage);

      const attempts = record(await stage.queue(), CHANNEL, {
        process: ({ name }) => name === 'failing' && fail(),
      });

      await untilAttempts(attempts, 52);
      await stage.emptied();
      assertSameMembers(namesOf(attempts), ['failing', 'delayed', ...names(50)]);
      assert.equal((await stage.deadLetters(1))[0].content.name, 'failing');
    });

    it('a server out of memory still takes renewals', async (t) => {
      const stage = await scenario(t);
      await stage.publish(['long']);
      const holder = await stage.worker({ act: 'hold' });
      await holder.started(1);
      const stolen = record(await stage.queue(), CHANNEL);

      await SICKNESSES['a server out of memory'](stage);
      await takeOverPasses();
      await holder.finish('long');

      await stage.emptied();
      assert.deepEqual([stolen.length, holder.eventsOf('abort')], [0, []]);
    });
  });

  describe('the eviction policy', () => {
    async function warningsAtStart(t, args, least = 0) {
      const stage = await scenario(t, { args: ['--maxmemory', '100mb', ...args] });
      const queue = await stage.queue();
      record(queue, CHANNEL);
      await queue.publish(CHANNEL, {});
      await stage.emptied();
      await until(() => logged(queue.logs, 'warn').length >= least, 'a warning');
      await queue.close();
      return logged(queue.logs, 'warn');
    }

    for (const policy of ['allkeys-lru', 'allkeys-lfu', 'allkeys-random']) {
      it(`${policy} can delete streams, and raises one warning`, async (t) => {
        const warnings = await warningsAtStart(t, ['--maxmemory-policy', policy], 1);

        assert.equal(warnings.length, 1);
        assert.ok(warnings[0].includes(policy) && warnings[0].includes('noeviction'), warnings[0]);
      });
    }

    it('noeviction raises none', async (t) => {
      assert.deepEqual(await warningsAtStart(t, ['--maxmemory-policy', 'noeviction']), []);
    });

    it('raises none on a server that does not let us ask', async (t) => {
      const hidden = ['CONFIG', 'INFO'].flatMap((command) => [
        '--rename-command',
        command,
        `hidden-${command}`,
      ]);

      assert.deepEqual(await warningsAtStart(t, ['--maxmemory-policy', 'allkeys-lru', ...hidden]), []);
    });
  });
});
