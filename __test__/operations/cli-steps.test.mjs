// The command and steps: the timeline, parked messages, and notify, wake, cancel, replay and restart.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { untilParkedAt, untilState } from '../steps/support.mjs';
import { expectExit, runJson } from '../support/command.mjs';
import { untilStats } from '../support/inspect.mjs';
import { redisForFile } from '../support/redis.mjs';
import { openOrders } from './orders.mjs';

const { url } = await redisForFile();
const printed = async (...args) => (await expectExit(0, args, { url })).stdout;
const refused = async (code, ...args) => (await expectExit(code, args, { url })).stderr;

describe('the command', { concurrency: 2 }, () => {
  test('counts parked messages as no trouble, and lists what each waits for', async (t) => {
    const { orders, place } = await openOrders(t, url);
    const { name } = orders;
    await place('approval', { group: 'ann' });
    await place('sleep');

    assert.match(await printed('stats', name), /DELAYED +PARKED.*\n\S+ +0 +0 +0 +2 +0 /);
    assert.match(
      await printed('overview', '--filter', name, '--sort', 'parked'),
      /DELAYED +PARKED.*\n\S+ +0 +0 +0 +2 +0 [^]* 0 in need of attention/,
    );
    assert.match(await printed('groups', name), /DELAYED +PARKED.*\nann +0 +0 +0 +1 +- +parked\n/);
    const list = await printed('parked', 'list', name);
    assert.match(list, /^approval .* ann .* approval \(event approved\) +"approval"$/m);
    assert.match(list, /^sleep .* 59m\d\ds +cool off \(sleep\) +"sleep"$/m);
    assert.deepEqual(await runJson(['parked', 'list', name], { url }), await orders.parked());
  });

  test('shows the timeline, and leads from a parent to its children and back', async (t) => {
    const { queue, orders, labels, place } = await openOrders(t, url);
    const status = await place('family');
    await untilStats(queue, labels.name, { waiting: 4 });
    assert.deepEqual((await runJson(['status', orders.name, 'family'], { url })).steps, status.steps);

    const text = await printed('status', orders.name, 'family');
    assert.match(text, /^charge +run +done +\d{4}-\S+Z +\d+m?s$/m);
    const [, child] = new RegExp(`^invoice +call +waiting .* child (\\S+) in ${labels.name}$`, 'm').exec(
      text,
    );
    const [, prefix] = /^parcels +map +waiting .* 0 done and 0 failed of 3 in .* start with (\S+)$/m.exec(
      text,
    );
    assert.match(
      await printed('message', labels.name, child),
      new RegExp(`^parent +family in ${orders.name}, step invoice$`, 'm'),
    );
    const found = await runJson(['waiting', labels.name, '--search', prefix], { url });
    assert.deepEqual(found.map(({ content }) => content).sort(), ['a', 'b', 'c']);
  });

  test("keeps a step's name, event and error as text", async (t) => {
    const { orders, place } = await openOrders(t, url);
    await Promise.all([place('markup'), place('broken')]);
    const broken = await printed('status', orders.name, 'broken');
    assert.match(broken, /^ship +run +failed .* 1 +.*no courier <img/m);
    const markup = await printed('status', orders.name, 'markup');
    for (const text of [broken, markup, await printed('parked', 'list', orders.name)]) {
      assert.ok(text.includes('<img') && !text.includes('\u001b') && !text.includes('\u202e'), text);
    }
  });

  test('notifies once for each key, and refuses what can not be delivered', async (t) => {
    const { orders, place } = await openOrders(t, url);
    const notify = ['notify', orders.name, 'approval'];
    await place('approval');
    assert.match(await refused(2, ...notify, 'approved', 'yes'), /not JSON/);
    assert.equal(await printed(...notify, 'other', '--key', 'k'), 'notified approval of other\n');
    await printed(...notify, 'approved', '"dropped"', '--key', 'k');
    await printed(...notify, 'approved', '-1.5');
    assert.equal(await orders.result('approval'), -1.5);
    assert.match(await refused(1, ...notify, 'approved'), /has ended/);
  });

  test('wakes a sleep, and leaves a wait for an event', async (t) => {
    const { orders, place } = await openOrders(t, url);
    await Promise.all([place('approval'), place('sleep')]);
    assert.match(await refused(1, 'parked', 'wake', orders.name, 'approval'), /no sleeping message/);
    assert.deepEqual(await runJson(['parked', 'wake', orders.name, '--all'], { url }), { woke: 1 });
    await untilState(orders, 'sleep', 'done');
    await untilParkedAt(orders, 'approval', 'approval');
  });

  test('cancels a message with steps, which cleans up', async (t) => {
    const { orders, ran, place } = await openOrders(t, url);
    await place('approval');
    assert.match(await refused(2, 'cancel', orders.name, 'approval'), /Cancel message approval .* add --yes/);
    assert.match(await printed('cancel', orders.name, 'approval', '-y'), /^signalled .* may clean up/);
    await untilState(orders, 'approval', 'cancelled');
    assert.deepEqual(ran, ['charge', 'refund']);
  });

  test('replays from the step that failed, and asks before it restarts from the first', async (t) => {
    const { orders, ran, place } = await openOrders(t, url);
    const charges = async () => {
      await untilState(orders, 'broken', 'dead');
      return ran.filter((effect) => effect === 'charge').length;
    };
    await place('broken');
    await printed('dead', 'replay', orders.name, 'broken');
    assert.match(
      await refused(2, 'dead', 'restart', orders.name, 'broken'),
      /Restart 1 dead letter .* payments.* add --yes/,
    );
    assert.equal(await charges(), 1);
    assert.equal(await printed('dead', 'restart', orders.name, '--all', '-y'), 'restarted 1 dead letter\n');
    assert.equal(await charges(), 2);
  });
});
