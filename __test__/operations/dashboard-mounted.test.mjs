// `queue.dashboard()` in node:http: what `authorize` decides, and what is refused. frameworks/ has the other servers.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { browserForFile, CHROMIUM, openPage } from '../support/browser.mjs';
import { logged } from '../support/logs.mjs';
import { ask, listen, send } from '../support/mounted.mjs';
import { runNode } from '../support/processes.mjs';
import { createQueue, openTyped, queueError } from '../support/queue.mjs';
import { redisForFile } from '../support/redis.mjs';

const [browser, redis] = await Promise.all([browserForFile(), redisForFile()]);

async function mount(t, authorize) {
  const { queue, channel } = await openTyped(t, redis);
  const url = await listen(t, queue.dashboard({ authorize }));
  const pause = (options) =>
    send(`${url}?part=api`, { body: { action: 'pause', channel: channel.name }, ...options });
  return { queue, channel, url, pause, isPaused: async () => (await channel.stats()).paused };
}

test('authorize is required, and other options are refused by name', (t) => {
  const queue = createQueue(t, { url: redis.url });
  for (const options of [undefined, null, {}, { authorize: true }, () => true]) {
    assert.throws(() => queue.dashboard(options), queueError('INVALID_OPTION', 'needs { authorize }'));
  }
  const withFlag = { authorize: () => true, readOnly: true };
  assert.throws(() => queue.dashboard(withFlag), queueError('INVALID_OPTION', 'unknown option readOnly'));
});

test('a falsy answer or a throw, now or later, is a 403 for every part', async (t) => {
  let answer;
  const { queue, url, pause, isPaused } = await mount(t, () => answer());
  const fail = () => {
    throw new Error('the session store is down');
  };
  for (answer of [
    ...[undefined, null, false, 0, ''].map((value) => () => value),
    async () => false,
    fail,
    async () => fail(),
  ]) {
    for (const { status, body } of [await send(url), await send(`${url}?part=script`), await pause()]) {
      assert.equal(status, 403);
      assert.doesNotMatch(body, /session store/);
    }
  }
  assert.equal(await isPaused(), false);
  assert.match(logged(queue.logs, 'warn')[0], /authorize threw: .*the session store is down/);
});

test('an answer that may not mean what it says allows nothing, and names the mistake', async (t) => {
  let answer;
  const { queue, pause, isPaused } = await mount(t, () => answer);
  for (const [wrong, cause] of [
    [{ user: 'a', readonly: true }, /unknown option readonly.*readOnly/],
    [{ email: 'a', isAdmin: false }, /unknown option email/],
    [{ user: 'a', readOnly: 'no' }, /readOnly must be true or false/],
    [{ user: { id: 1 } }, /user must be a string/],
    ['support', /must be an object/],
    [[], /must be an object/],
  ]) {
    answer = wrong;
    const { status, body } = await pause();
    assert.equal(status, 500);
    assert.match(body, cause);
  }
  assert.equal(await isPaused(), false);
  assert.match(logged(queue.logs, 'error')[0], /authorize gave a wrong answer/);
});

test('a change is logged under the user, or else the address', async (t) => {
  let answer;
  const { queue, channel, pause } = await mount(t, async () => answer);
  for (answer of [{ user: 'a\nb\ud800' }, { user: 0, readOnly: undefined }, { user: undefined }, true])
    await pause();
  assert.deepEqual((await channel.changes()).map(({ by }) => by).slice(0, 3), [
    '127.0.0.1 (dashboard)',
    '127.0.0.1 (dashboard)',
    '0',
  ]);
  assert.match(logged(queue.logs, 'info', /pause the channel/)[0], /^.* by a\\nb\ufffd$/);
});

test('a request from another origin changes nothing, whatever a proxy has done to it', async (t) => {
  const { url, pause, isPaused } = await mount(t, () => true);
  const cookie = `a=1; digiforce-queue-origin=${encodeURIComponent('http://queues.example')}`;
  for (const [status, headers] of [
    [403, { 'sec-fetch-site': 'cross-site', origin: url }],
    [403, { 'sec-fetch-site': 'same-site', origin: 'http://queues.example', cookie }],
    [403, { origin: 'http://other.example', cookie }],
    [403, { origin: 'http://queues.exam', cookie }],
    [403, { origin: 'http://other.example', 'x-forwarded-host': 'other.example' }],
    [403, { origin: 'null' }],
    // A form, behind a proxy that drops or rewrites `Origin`.
    [415, { 'content-type': 'text/plain' }],
    [415, { 'content-type': 'text/plain; application/json', origin: url }],
  ]) {
    assert.equal((await pause({ headers })).status, status, JSON.stringify(headers));
  }
  assert.equal((await send(`${url}?part=api&action=pause`)).status, 405);
  assert.equal(await isPaused(), false);
  assert.equal((await send(url, { headers: { 'sec-fetch-site': 'cross-site' } })).status, 200);
  assert.equal((await pause({ headers: { origin: 'http://queues.example', cookie } })).status, 200);
});

test('a body may come in chunks, and one that is too large or no JSON is refused', async (t) => {
  const { url, pause } = await mount(t, () => true);
  const headers = { 'transfer-encoding': 'chunked' };
  assert.equal((await pause({ headers })).status, 200);
  assert.equal((await pause({ headers, body: ' '.repeat(1024 * 1024 + 1) })).status, 413);
  assert.equal((await pause({ body: '{' })).status, 400);
  for (const part of ['metrics', '../api.js', 'constructor']) {
    assert.equal((await send(`${url}?part=${part}`)).status, 404);
  }
});

test('it can be mounted before connect, and says so until then', async (t) => {
  const queue = createQueue(t, { url: redis.url });
  const url = await listen(t, queue.dashboard({ authorize: () => true }));
  assert.equal((await ask(url, 'admin', { action: 'health' })).error.code, 'NOT_CONNECTED');
  await queue.connect();
  assert.ok((await ask(url, 'admin', { action: 'health' })).result.now > 0);
});

test("an answer of the app's own, sent meanwhile, stands", async (t) => {
  const dashboard = createQueue(t, { url: redis.url }).dashboard({
    authorize: ({ res }) => void res.writeHead(302, { location: '/login' }).end(),
  });
  let served;
  const url = await listen(t, (request, res) => (served = dashboard(Object.assign(request, { res }), res)));
  assert.equal((await send(url)).status, 302);
  await served;
});

test('the page says so when the login has ended', { skip: CHROMIUM.skip }, async (t) => {
  const { queue } = await openTyped(t, redis);
  const signedIn = queue.dashboard({ authorize: () => true });
  const toLogin = (_, response) => response.writeHead(302, { location: '/login' }).end();
  let handler;
  const url = await listen(t, (request, response) => handler(request, response));
  const { page, banner, untilText } = await openPage(t, browser);
  for (const signedOut of [queue.dashboard({ authorize: () => false }), toLogin]) {
    handler = signedIn;
    await page.goto(url);
    await untilText(/^Live/);
    handler = signedOut;
    await banner('The request was refused').waitFor();
  }
});

test("a process that serves no dashboard neither reads nor holds the page's code", async () => {
  const program = `
    const fs = require('node:fs');
    const read = [];
    const { readFileSync } = fs;
    fs.readFileSync = (file, ...rest) => (read.push(String(file)), readFileSync(file, ...rest));
    const { RedisQueueAdapter } = require('digiforce-plugin-queue-adapter-redis');
    new RedisQueueAdapter({ url: '${redis.url}' });
    const scripts = read.filter((file) => file.endsWith('.js'));
    const withPage = scripts.filter((file) => readFileSync(file, 'utf8').includes('attachShadow'));
    console.log(JSON.stringify([scripts.some((file) => file.endsWith('api.js')), withPage]));`;
  const { stdout, stderr } = await runNode(['--eval', program]);
  assert.equal(stdout.trim(), '[true,[]]', stderr);
});
