import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { root } from '../../scripts/paths.mjs';
import { range } from '../support/lists.mjs';
import { connectQueue } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const fileOf = (name) => join(root, `examples/shop/${name}.mjs`);

function start(t, name, env) {
  const child = spawn(process.execPath, [fileOf(name)], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  t.after(() => child.kill('SIGKILL'));
  let output = '';
  child.stdout.on('data', (more) => (output += more));
  return { child, lines: () => output.split('\n').slice(0, -1) };
}

/** Passes each request on to the services. The first whose label is in `unanswered` takes effect, and gets no reply. */
async function startProxy(t, servicesUrl, unanswered) {
  const [requests, held] = [[], []];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const label = labelOf({ action: request.url.slice(1), ...JSON.parse(body) });
    requests.push(label);
    const headers = { 'idempotency-key': request.headers['idempotency-key'] };
    const reply = await fetch(servicesUrl + request.url, { method: 'POST', headers, body });
    const answer = await reply.text();
    if (unanswered.delete(label)) held.push(label);
    else response.writeHead(reply.status).end(answer);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests, held };
}

const labelOf = ({ action, order, month, year }) => `${action} ${order ?? month ?? year}`;

test('the shop survives a kill, and charges, refunds and exports nothing twice', async (t) => {
  const redis = await redisForTest(t);
  const env = { ...process.env, QUEUE_ADAPTER_REDIS_URL: redis.url, QUEUE_LEASE: '3000', PORT: '0' };
  const shop = async (...words) =>
    (
      await promisify(execFile)(process.execPath, [fileOf('shop'), ...words], { env, signal: t.signal })
    ).stdout.trim();
  const queue = await connectQueue(t, { url: redis.url });
  const [orders, salesExports] = [queue.channel('orders'), queue.channel('sales-exports')];
  const untilState = (id, state) =>
    until(async () => (await orders.status(id)).state === state, `the order ${id} to be ${state}`);

  const [parked, charging, cancelled, soldOut] = await Promise.all(
    ['lamp', 'desk', 'chair', 'unicorn'].map((item) => shop('order', item, '1200')),
  );
  await Promise.all([charging, soldOut].map((id) => shop('approve', id, 'ops')));
  const archive = shop('export', '2030');
  const [{ messageId: exportId }] = await until(async () => {
    const waiting = await salesExports.waiting();
    return waiting.length > 0 && waiting;
  }, 'the export');

  const services = start(t, 'services', env);
  const cutOff = [`charge ${charging}`, `refund ${cancelled}`, 'export 5'];
  const proxy = await startProxy(t, await until(() => services.lines()[0], 'the address'), new Set(cutOff));
  const startWorker = () => start(t, 'worker', { ...env, SERVICES_URL: proxy.url }).child;

  // The kill comes at the worst time for three steps: each has had its effect, and is not stored.
  const first = startWorker();
  await Promise.all([
    untilState(parked, 'parked'),
    untilState(cancelled, 'parked'),
    untilState(soldOut, 'dead'),
  ]);
  assert.equal(await orders.cancel(cancelled), 'signalled');
  await until(
    async () => (await salesExports.status(exportId)).steps?.[0].children?.done === 11,
    'the other months',
  );
  await until(
    () => proxy.held.length === cutOff.length,
    () => `${cutOff} in ${proxy.held}`,
  );
  first.kill('SIGKILL');
  await once(first, 'exit');

  assert.equal(await shop('status', parked), 'parked: charge done, approved waiting');
  assert.equal(await shop('approve', parked, 'ops'), 'approved');
  const second = startWorker();
  await Promise.all([
    untilState(parked, 'done'),
    untilState(charging, 'done'),
    untilState(cancelled, 'cancelled'),
  ]);
  assert.match(await archive, /^archive-\d+$/);

  // A refunded order stays refunded, even when its dead letter is replayed.
  const { attempts } = await orders.status(soldOut);
  await orders.replay([soldOut]);
  await until(async () => (await orders.status(soldOut)).attempts.length > attempts.length, 'the replay');
  assert.equal(await shop('status', soldOut), 'dead: charge done, approved done, ship failed, refund done');
  assert.equal(await shop('cancel', parked), 'finished');

  second.kill('SIGTERM');
  assert.deepEqual(await once(second, 'exit'), [0, null]);
  services.child.kill('SIGTERM');
  await once(services.child, 'close');

  const effects = services
    .lines()
    .slice(1)
    .map((line) => JSON.parse(line));
  const effectOf = (label) => effects.find((effect) => labelOf(effect) === label);
  const months = range(12).map((index) => `export ${index + 1}`);
  const expected = [
    ...[parked, charging, cancelled, soldOut].map((id) => `charge ${id}`),
    ...[parked, charging].map((id) => `ship ${id}`),
    ...[cancelled, soldOut].map((id) => `refund ${id}`),
    ...months,
    'archive 2030',
  ];
  assert.deepEqual(effects.map(labelOf).toSorted(), expected.toSorted());
  assert.deepEqual(
    proxy.requests.toSorted(),
    [...expected, `ship ${soldOut}`, ...cutOff].toSorted(),
    'only what the kill cut off is asked for again',
  );
  for (const id of [cancelled, soldOut])
    assert.equal(effectOf(`refund ${id}`).charge, effectOf(`charge ${id}`).id);
  assert.deepEqual(
    effectOf('archive 2030').files,
    months.map((label) => effectOf(label).id),
  );
});
