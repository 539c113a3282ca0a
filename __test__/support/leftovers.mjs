// What a channel may leave in Redis once its messages have ended.
import assert from 'node:assert/strict';
import { keyOf, pairsToObject } from './redis.mjs';
import { HOUR } from './times.mjs';
import { until } from './wait.mjs';

/** They stay while the channel does. */
export const LASTING =
  /^[^{]|\}:(deadletter|inbox|leases|held-since|work-history|queue-(format|era|era-changes))$/;

/** A consumer removes them soon after their last use. */
const LINGERING = /\}:queue-(state|turns|bell)$/;

const EXPIRING = /\}:queue-(receipts|outcomes|names|rates|expiries)$/;

/** Once the channel has settled, it has no message, and nothing else but what has its time to go. */
export async function nothingLeft(node, channel) {
  await channel.settled({ timeout: 20_000 });
  for (const stream of [channel.name, keyOf(channel.name, 'deadletter')])
    assert.equal(await node.call('XLEN', stream), 0, stream);
  const keys = await node.call('KEYS', `*${channel.name}*`);
  assert.deepEqual(
    keys.filter((key) => ![LASTING, LINGERING, EXPIRING].some((kind) => kind.test(key))),
    [],
  );
  // A lease may end one request after its last message.
  await until(async () => (await node.call('XLEN', keyOf(channel.name, 'queue-turns'))) === 0, 'no lease');
  await assertAllExpires(node, channel);
}

/** Waits until Redis has nothing left of the channel's messages and groups, but what has its time to go. */
export async function untilPlain(server, channel) {
  const mayStay = /:queue-(format|era|era-changes|receipts|outcomes|names|expiries)$/;
  const node = await server.nodeOf(channel.name);
  let keys;
  await until(
    async () => {
      keys = await node.call('KEYS', `*${channel.name}*:queue-*`);
      return keys.every((key) => mayStay.test(key));
    },
    () => `the keys of its groups to go, of ${keys}`,
  );
  await assertAllExpires(node, channel);
}

// One script, since a sweep may come between two commands.
const READ_EXPIRING = `return {
  redis.call('HKEYS', KEYS[1]), redis.call('HKEYS', KEYS[2]), redis.call('HKEYS', KEYS[3]),
  redis.call('ZRANGE', KEYS[4], 0, -1), redis.call('ZRANGE', KEYS[5], 0, -1, 'WITHSCORES'), redis.call('TIME') }`;

/** Each receipt, outcome, rate and name has a time in `queue-expiries`, within the hour. */
export async function assertAllExpires(node, { name }) {
  const keys = ['receipts', 'outcomes', 'rates', 'names', 'expiries'].map((end) =>
    keyOf(name, `queue-${end}`),
  );
  const [receipts, outcomes, rates, names, expiries, [seconds]] = await node.call(
    'EVAL',
    READ_EXPIRING,
    '5',
    ...keys,
  );
  const times = pairsToObject(expiries);
  // The id of a kept outcome goes with that outcome.
  const expiryOfName = (member) => /^i.*b(\d+-\d+)$/s.exec(member)?.[1].replace(/^/, 'o') ?? `n${member}`;
  const expected = [
    ...receipts.map((token) => `r${token}`),
    ...outcomes.map((key) => `o${key}`),
    ...rates.map((line) => `l${line}`),
    ...names.map(expiryOfName),
  ];
  assert.deepEqual(new Set(Object.keys(times)), new Set(expected));
  for (const [member, time] of Object.entries(times))
    assert.ok(time <= (Number(seconds) + 1) * 1000 + HOUR, `${member} stays until ${time}`);
}
