// What a call costs Redis beside thousands of groups or messages, counted in commands.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { linesSoFar, monitorLines } from '../support/monitor.mjs';
import { openChannels, publishGrouped } from '../support/queue.mjs';
import { keyOf, redisForTest } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { gate } from '../support/wait.mjs';

const MANY = 4000;
/** A script takes at most 256 messages, with a few commands for each. */
const SCRIPT_BUDGET = 2500;

const namesOf = (rows) => rows.map(({ group }) => group);

const fillGroups = (channel, count) =>
  Promise.all(range(count).map((number) => channel.publish(number, { group: `group ${number}` })));

/** Gives what `action` gives, and the commands that Redis ran meanwhile, those inside scripts too. */
async function counted({ client }, action) {
  await client.configResetStat();
  const answer = await action();
  const calls = [...(await client.info('commandstats')).matchAll(/:calls=(\d+)/g)];
  return [answer, calls.reduce((sum, [, count]) => sum + Number(count), 0)];
}

/** Gives `measure(action)`: what the action gives, and the most commands that one script ran meanwhile. */
async function watchScripts(t, { url, client }) {
  const lines = await monitorLines(t, url);
  return async (action) => {
    lines.length = 0;
    const answer = await action();
    let [commands, most] = [0, 0];
    for (const line of await linesSoFar(client, lines)) {
      commands = line.includes(' lua] ') ? commands + 1 : 0;
      most = Math.max(most, commands);
    }
    return [answer, most];
  };
}

describe('beside thousands', { concurrency: true }, () => {
  it('of running grouped messages, no script passes the budget', async (t) => {
    const redis = await redisForTest(t);
    // No renewal comes in between.
    const [channel] = await openChannels(t, redis, 1, { lease: HOUR });
    await fillGroups(channel, MANY);
    const held = gate();
    await untilAttempts(recordStarts([channel], { concurrency: 0, process: () => held.opened }), MANY);
    await channel.publish('behind', { group: `group ${MANY - 1}` });
    const measure = await watchScripts(t, redis);

    for (const [name, call, expected] of [
      [
        'waiting',
        async () => (await channel.waiting({ limit: 1 })).map(({ content }) => content),
        ['behind'],
      ],
      ['pending', async () => (await channel.pending({ limit: 1 })).length, 1],
      ['delayed', () => channel.delayed({ limit: 1 }), []],
      ['groups', async () => namesOf(await channel.groups({ limit: 1 })), [`group ${MANY - 1}`]],
      ['stats', async () => (await channel.stats()).active, MANY],
      ['clear', () => channel.clear(), 1],
    ]) {
      await t.test(`in ${name}`, async () => {
        const [answer, most] = await measure(call);
        assert.deepEqual(answer, expected);
        assert.ok(most <= SCRIPT_BUDGET, `one script ran ${most} commands`);
      });
    }
    held.open();
  });

  it('of groups, a page', async (t) => {
    const redis = await redisForTest(t);
    const [channel] = await openChannels(t, redis);
    await fillGroups(channel, MANY);
    const longest = ['group 3000', 'group 7', 'group 512'];
    for (const [at, group] of longest.entries())
      await Promise.all(range(3 - at).map((number) => channel.publish(number, { group })));

    await t.test('with the longest backlogs takes few commands', async () => {
      const [page, commands] = await counted(redis, () => channel.groups({ limit: 10 }));
      assert.deepEqual([page.length, namesOf(page).slice(0, 3)], [10, longest]);
      assert.ok(commands < 300, `${commands} commands`);
    });

    await t.test('by name costs what it does among few groups, wherever it starts', async () => {
      const [few] = await openChannels(t, redis);
      await fillGroups(few, 20);
      const costOf = async (each, after) => {
        const [page, commands] = await counted(redis, () => each.groups({ order: 'name', limit: 10, after }));
        assert.equal(page.length, 10);
        return commands;
      };
      const usual = await costOf(few);
      const { group: far } = (await channel.groups({ order: 'name', limit: 1000 })).at(-1);
      for (const after of [undefined, far]) {
        const commands = await costOf(channel, after);
        assert.ok(commands <= usual + 10, `${commands} commands, and ${usual} among few groups`);
      }
    });
  });

  it('of messages that are due in one group, another group does not wait for them', async (t) => {
    const redis = await redisForTest(t);
    const [channel] = await openChannels(t, redis);
    const count = 2 * MANY;
    await Promise.all(range(count).map((number) => channel.publish(number, { group: 'a', delay: 1000 })));
    await publishGrouped(channel, ['b1'], { delay: 1000 });
    await sleep(1020);

    const [starts, commands] = await counted(redis, async () => {
      const [reached, held] = [gate(), gate()];
      t.after(held.open);
      const process = (message) => (message === 'b1' ? reached.open() : held.opened);
      const all = recordStarts([channel], { concurrency: 2, process });
      await Promise.race([reached.opened, untilAttempts(all, 2)]);
      return all;
    });
    assert.ok(starts.includes('b1'));
    assert.ok(commands < count / 2, `${commands} commands came before its start`);
  });
});

describe('groups by name', { concurrency: true }, () => {
  it('come once each, in every state, though backlogs change between pages', async (t) => {
    const [channel] = await openChannels(t, await redisForTest(t));
    await fillGroups(channel, 25);
    await channel.pause({ group: 'paused and empty' });
    await channel.publish('later', { group: 'delayed', delay: HOUR });
    const all = namesOf(await channel.groups({ order: 'name' }));
    assert.deepEqual(all.toSorted(), namesOf(await channel.groups()).toSorted());

    const paged = [];
    for (const _ of range(4)) {
      paged.push(...namesOf(await channel.groups({ order: 'name', limit: 10, after: paged.at(-1) })));
      await channel.publish('more', { group: `group ${paged.length % 25}` });
    }
    assert.deepEqual(paged, all);
  });

  it('go on after one that has gone', async (t) => {
    const [channel] = await openChannels(t, await redisForTest(t));
    const published = await fillGroups(channel, 6);
    const all = namesOf(await channel.groups({ order: 'name' }));
    await channel.cancel(published[Number(all[2].split(' ')[1])].id);
    assert.deepEqual(namesOf(await channel.groups({ order: 'name', after: all[2] })), all.slice(3));
  });
});

it('a list of running grouped messages reads each only once', async (t) => {
  const redis = await redisForTest(t);
  const [channel] = await openChannels(t, redis, 1, { lease: HOUR });
  await Promise.all(range(500).map((number) => channel.publish('x'.repeat(4200), { group: `${number}` })));
  const held = gate();
  await untilAttempts(recordStarts([channel], { concurrency: 0, process: () => held.opened }), 500);
  const [rows, commands] = await counted(redis, () => channel.pending({ limit: 1000 })).finally(held.open);
  assert.equal(rows.length, 500);
  assert.ok(commands < 10 * rows.length, `${commands} commands`);
});

it('groups that were cleared with no consumer are not kept as ready', async (t) => {
  const redis = await redisForTest(t);
  const [channel] = await openChannels(t, redis);
  await fillGroups(channel, 3);
  assert.equal(await channel.clear(), 3);
  assert.equal(await redis.client.exists(keyOf(channel.name, 'queue-ready')), 0);
});
