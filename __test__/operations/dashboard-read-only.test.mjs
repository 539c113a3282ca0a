// A read-only page shows all that there is to read, and no way to change it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { browserForFile, CHROMIUM, openPage } from '../support/browser.mjs';
import { startDashboard } from '../support/command.mjs';
import { listen } from '../support/mounted.mjs';
import { redisForFile } from '../support/redis.mjs';
import { holdAsOriginal } from '../support/states.mjs';
import { HOUR } from '../support/times.mjs';
import { openOrders } from './orders.mjs';

const [browser, { url, client }] = await Promise.all([browserForFile(), redisForFile()]);

const TABS = '[role=tab]';
/** Whatever else can be pressed, ticked or typed in is taken for a change. */
const READING = /^(Details|Find|Previous|Next|Search.*|Message ID)$/;

/** Each view that offers a change, with a text that shows when it has loaded. */
async function viewsWithChanges(t) {
  const { queue, orders, labels, place } = await openOrders(t, url);
  await Promise.all([place('approval', { group: 'acme' }), place('broken')]);
  await orders.publish('sleep', { id: 'postponed', delay: HOUR });
  await orders.schedule('yearly', { cron: '@yearly', message: 'sleep' });
  for (const label of ['taken', 'untaken']) await labels.publish(label);
  await holdAsOriginal(client, labels.name, 'holder', 1);
  const channel = orders.name;
  const views = [
    [{ channel, tab: 'dead' }, 'no courier'],
    [{ channel, tab: 'errors' }, 'no courier'],
    [{ channel, tab: 'delayed' }, 'postponed'],
    [{ channel, tab: 'parked' }, 'Event “approved”'],
    [{ channel, tab: 'groups' }, 'acme'],
    [{ channel, tab: 'schedules' }, '@yearly'],
    [{ channel, tab: 'settings' }, 'deadLetterMaxLen'],
    [{ channel, message: 'broken' }, 'no courier'],
    [{ channel: labels.name, tab: 'waiting' }, 'untaken'],
    [{ channel: labels.name, tab: 'active' }, 'holder'],
  ];
  return { queue, views };
}

async function changesIn({ page, untilText }, link, [route, loaded]) {
  await page.goto('about:blank');
  await page.goto(`${link}${new URLSearchParams(route)}`);
  await untilText(loaded, page.locator(route.tab ? '#tab-panel' : '.message'));
  const names = await page
    .locator(`:is(button, input, select, textarea):enabled:not(${TABS})`)
    .filter({ visible: true })
    .evaluateAll((all) => all.map((each) => each.ariaLabel || each.id || each.textContent));
  return names.filter((name) => !READING.test(name));
}

test('no view offers a change to a read-only user', { skip: CHROMIUM.skip }, async (t) => {
  const [{ queue, views }, user] = await Promise.all([viewsWithChanges(t), openPage(t, browser)]);
  const mount = (readOnly) => listen(t, queue.dashboard({ authorize: () => ({ readOnly }) }));
  const [reader, writer] = await Promise.all([mount(true), mount(false)]);
  for (const view of views) {
    const where = JSON.stringify(view);
    assert.deepEqual(await changesIn(user, `${reader}#`, view), [], where);
    // Pause and Resume are above every view.
    assert.ok((await changesIn(user, `${writer}#`, view)).length > 2, where);
  }

  const command = await startDashboard(t, url, { args: ['--read-only'] });
  assert.deepEqual(await changesIn(user, `${command.link}&`, views[0]), []);
});
