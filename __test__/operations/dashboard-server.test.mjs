import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { after, describe, test } from 'node:test';
import { freePort } from '../../scripts/redis.mjs';
import { expectExit, startDashboard } from '../support/command.mjs';
import { idsOf, range } from '../support/lists.mjs';
import { assertSeries, checkMetrics } from '../support/prometheus.mjs';
import { connectQueue } from '../support/queue.mjs';
import { keyOf, redisForFile, redisForTest, uniqueChannel } from '../support/redis.mjs';
import { addAsOriginal, makeDeadLetters } from '../support/states.mjs';

const { url, client } = await redisForFile();
const shared = await startDashboard({ after }, url);

/** Not `fetch`, which would not send our `Host` and `Sec-Fetch-Site`. A header set to null is left out. */
async function send(path, { dashboard = shared, body, headers, method = body ? 'POST' : 'GET' } = {}) {
  const wanted = Object.entries({ authorization: `Bearer ${dashboard.token}`, ...headers });
  const options = { path, method, headers: Object.fromEntries(wanted.filter(([, value]) => value !== null)) };
  const [response] = await once(
    request(dashboard.origin, { ...options, agent: false }).end(body),
    'response',
  );
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

async function call(action, params) {
  return JSON.parse((await send('/api', { body: JSON.stringify({ action, ...params }) })).body);
}

describe('access', () => {
  const REFUSED = [
    ['no token', 401, { authorization: null }],
    ['a wrong token', 401, { authorization: `Bearer ${'x'.repeat(shared.token.length)}` }],
    ['the start of the token', 401, { authorization: `Bearer ${shared.token.slice(0, -1)}` }],
    ['another origin', 403, { origin: 'https://other.example' }],
    ['another port of this machine', 403, { origin: 'http://127.0.0.1:1' }],
    ['an opaque origin', 403, { origin: 'null' }],
    ['a cross-site fetch', 403, { 'sec-fetch-site': 'cross-site' }],
    ['a same-site fetch', 403, { 'sec-fetch-site': 'same-site' }],
    ['another name for this address', 403, { host: 'other.example', origin: 'http://other.example' }],
    ['a name that starts like ours', 403, { host: 'localhost.other.example' }],
  ];
  for (const [what, status, headers] of REFUSED) {
    test(`a request with ${what} reads nothing and changes nothing`, async () => {
      const channel = uniqueChannel();
      const body = JSON.stringify({ action: 'pause', channel });
      assert.equal((await send('/api', { headers, body })).status, status);
      assert.equal((await send('/metrics', { headers })).status, status);
      assert.deepEqual(await client.keys(`*${channel}*`), []);
    });
  }

  test('its own origin is served, also behind a proxy that rewrites Host', async () => {
    const proxied = { origin: 'https://queues.example', 'sec-fetch-site': 'same-origin' };
    for (const headers of [{ origin: shared.origin }, { host: 'localhost:1234' }, proxied]) {
      assert.equal((await send('/api', { headers, body: '{"action":"health"}' })).status, 200);
    }
  });

  test('a preflight is refused, and a GET changes nothing', async () => {
    const preflight = await send('/api', { method: 'OPTIONS', headers: { origin: 'https://other.example' } });
    assert.deepEqual([preflight.status, preflight.headers['access-control-allow-origin']], [403, undefined]);
    assert.equal((await send('/api?action=pause&channel=mail')).status, 405);
  });

  test('the page loads without the token, cannot be framed, and no other file is served', async () => {
    const page = await send('/', { headers: { authorization: null } });
    assert.equal(page.status, 200);
    assert.match(page.headers['content-security-policy'], /default-src 'none'.*frame-ancestors 'none'/);
    assert.ok(!page.body.includes(shared.token));
    for (const path of ['/../cli.js', '/%2e%2e/cli.js', '//', '/constructor']) {
      assert.equal((await send(path)).status, 404, path);
    }
  });
});

describe('the API', () => {
  test('names what is wrong with a request, and then deletes nothing', async () => {
    const channel = uniqueChannel();
    const [{ id }] = await makeDeadLetters(url, channel, [1]);
    for (const [action, params, cause] of [
      ['constructor', {}, /action must be one of/],
      ['clear', { channel }, /action must be one of/],
      ['purge', { messages: { all: true } }, /channel/],
      ['purge', { channel }, /ids/],
      ['purge', { channel, messages: id }, /ids/],
      ['purge', { channel, messages: { all: 'false' } }, /ids/],
      ['purge', { channel, messages: { all: true, ids: [id] } }, /ids/],
      ['browse', { channel, place: 'dead', after: 'yesterday' }, /after/],
    ]) {
      const { error } = await call(action, params);
      assert.equal(error?.code, 'INVALID_ARGUMENT', JSON.stringify(params));
      assert.match(error.message, cause);
    }
    assert.deepEqual(await call('purge', { channel, messages: [] }), { result: 0 });
    assert.equal((await send('/api', { body: '{' })).status, 400);
    assert.match((await send('/api', { body: 'null' })).body, /JSON object/);
    const tooLong = { 'content-length': '2000000' };
    assert.equal((await send('/api', { body: '{}', headers: tooLong })).status, 413);
    assert.deepEqual(idsOf((await call('browse', { channel, place: 'dead' })).result.items), [id]);
  });

  test('sends only the start of a huge payload or error', async () => {
    const channel = uniqueChannel();
    await makeDeadLetters(
      url,
      channel,
      [{ text: 'é'.repeat(600_000) }],
      () => new Error('e'.repeat(100_000)),
    );
    const [letter] = (await call('browse', { channel, place: 'dead' })).result.items;
    assert.equal(letter.truncated, true);
    assert.match(letter.content, /^\{"text":"é{4000,4100}$/);
    assert.ok(letter.error.length <= 8193);
  });

  test('a search goes on from page to page until it has seen every dead letter', async () => {
    const channel = uniqueChannel();
    const letter = (index) => ({
      content: `${index}`,
      error: index % 50 === 0 ? 'Mailbox FULL' : 'timed out',
    });
    await Promise.all(
      range(2101).map((index) => client.xAdd(keyOf(channel, 'deadletter'), '*', letter(index))),
    );
    const found = [];
    for (let next; next !== null;) {
      const { result } = await call('browse', {
        channel,
        place: 'dead',
        filter: { search: 'mailbox full' },
        after: next,
      });
      found.push(...result.items.map(({ content }) => Number(content)));
      next = result.next;
    }
    assert.deepEqual(
      found,
      range(43).map((index) => index * 50),
    );
  });

  test('one unreadable channel does not hide the others', async (t) => {
    const [good, bad] = [uniqueChannel(), uniqueChannel()];
    await (await connectQueue(t, { url })).publish(good, 1);
    await client.set(bad, 'text');
    const { rows } = (await call('summaries', { channels: [bad, good] })).result;
    assert.match(rows[0].error, /type/i);
    assert.equal(rows[1].waiting, 1);
  });
});

describe('the dashboard command', { concurrency: true }, () => {
  test('listens on loopback with a new token each time, and ends cleanly on a signal', async (t) => {
    const dashboard = await startDashboard(t, url);
    assert.match(dashboard.link, /^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{32}$/);
    assert.notEqual(dashboard.token, shared.token);
    dashboard.child.kill('SIGTERM');
    const { code, stderr } = await dashboard.ended;
    assert.deepEqual([code, stderr], [0, '']);
  });

  test('takes a token from the environment, and does not print it', async (t) => {
    const token = 'a-token-of-my-own-choice';
    const running = await startDashboard(t, url, { env: { QUEUE_DASHBOARD_TOKEN: token } });
    assert.equal((await send('/metrics', { dashboard: { ...running, token } })).status, 200);
    assert.ok(!(running.stdout + running.stderr).includes(token));
  });

  test('serves metrics for every channel, and reports an outage in them', async (t) => {
    const redis = await redisForTest(t);
    await addAsOriginal(redis.client, 'mail', 3);
    const dashboard = await startDashboard(t, redis.url);
    const { body } = await send('/metrics', { dashboard });
    checkMetrics(t, body);
    assertSeries(body, { up: 1, 'waiting{channel="mail"}': 3 });

    await redis.stop('SIGKILL');
    assertSeries((await send('/metrics', { dashboard })).body, { up: 0 });
  });

  test('says why it cannot start', async () => {
    const taken = await expectExit(1, ['dashboard', '--port', new URL(shared.origin).port], { url });
    assert.match(taken.stderr, /--port.*already in use/);
    assert.match((await expectExit(2, ['dashboard', '--token', 'short'], { url })).stderr, /16 or more/);

    const nobody = `redis://:hunter2@127.0.0.1:${await freePort()}`;
    const { stderr } = await expectExit(3, ['dashboard', '--port', '0'], { url: nobody });
    assert.match(stderr, /can not connect redis.*refused/is);
    assert.doesNotMatch(stderr, /hunter2/);
  });
});
