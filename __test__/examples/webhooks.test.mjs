import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { root } from '../../scripts/paths.mjs';
import { range } from '../support/lists.mjs';
import { redisForTest } from '../support/redis.mjs';
import { gate, until } from '../support/wait.mjs';

const FLOOD = 2000;
/** Ten a second, the burst of one, and one that was on its way when the second began. */
const MOST_IN_A_SECOND = 12;

test('the webhook sender keeps each customer in order and to its rate, and none delays another', async (t) => {
  const slow = gate();
  const endpoints = {
    flood: () => 200,
    quiet: () => 200,
    slow: () => slow.opened.then(() => 200),
    failing: (count) => (count === 2 ? 500 : 200),
    busy: (count) => (count === 2 ? 429 : 200),
  };
  const calls = Object.fromEntries(Object.keys(endpoints).map((customer) => [customer, []]));
  const eventsOf = (customer) => calls[customer].map(({ event }) => event);
  const server = createServer(async (request, response) => {
    const customer = request.url.slice(1);
    const count = calls[customer].push({
      event: await json(request),
      key: request.headers['idempotency-key'],
      at: performance.now(),
    });
    response.writeHead(await endpoints[customer](count), { 'retry-after': '1' }).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());

  const redis = await redisForTest(t);
  const env = { ...process.env, QUEUE_ADAPTER_REDIS_URL: redis.url };
  const senders = range(2).map(() =>
    spawn(process.execPath, [join(root, 'examples/webhooks/sender.mjs')], { env }),
  );
  let errors = '';
  for (const sender of senders) {
    t.after(() => sender.kill('SIGKILL'));
    sender.stderr.on('data', (text) => (errors += text));
  }
  const untilCalls = (counts) =>
    until(
      () => Object.entries(counts).every(([customer, count]) => calls[customer].length >= count),
      () => `${JSON.stringify(counts)} in ${JSON.stringify(calls)} ${errors}`,
    );

  for (const sender of senders) sender.stdin.write('{"customer":"acme","url":"nowhere","event":1}\n');
  await until(() => errors.match(/refused: .*url/g)?.length === 2, 'both to refuse a wrong address');
  for (const customer of Object.keys(endpoints)) {
    const url = `http://127.0.0.1:${server.address().port}/${customer}`;
    for (const event of range(customer === 'flood' ? FLOOD : 3)) {
      senders[0].stdin.write(`${JSON.stringify({ customer, url, event })}\n`);
    }
  }

  await untilCalls({ quiet: 3, slow: 1, failing: 4, busy: 4, flood: 2 * MOST_IN_A_SECOND });
  assert.ok(calls.flood.length < FLOOD / 2, 'the others did not wait for the flood');
  assert.deepEqual(eventsOf('slow'), [0]);
  slow.open();
  await untilCalls({ slow: 3 });

  assert.deepEqual(eventsOf('flood'), range(calls.flood.length));
  for (const customer of ['quiet', 'slow']) assert.deepEqual(eventsOf(customer), [0, 1, 2]);
  for (const customer of ['failing', 'busy']) assert.deepEqual(eventsOf(customer), [0, 1, 1, 2]);
  const keys = calls.failing.map(({ key }) => key);
  assert.deepEqual([new Set(keys).size, keys[1]], [3, keys[2]], 'only a repeat has the same key');
  assert.ok(calls.busy[2].at - calls.busy[1].at >= 998, 'Retry-After is obeyed');
  for (const [index, { at }] of calls.flood.slice(MOST_IN_A_SECOND).entries()) {
    assert.ok(at - calls.flood[index].at >= 1000, `too many in the second from call ${index}`);
  }

  const exits = senders.map((sender) => once(sender, 'exit'));
  for (const sender of senders) sender.kill('SIGTERM');
  for (const exit of await Promise.all(exits)) assert.deepEqual(exit, [0, null]);
});
