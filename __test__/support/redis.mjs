// Redis servers, and what a raw client sees on them.
import { randomUUID } from 'node:crypto';
import { after } from 'node:test';
import { createClient } from 'redis';
import { startRedis } from '../../scripts/redis.mjs';
import { afterAdapters } from './cleanup.mjs';
import { until } from './wait.mjs';

export const GROUP = 'DIGIFORCE_APP';

/** A raw client. It speaks RESP2, as Redis 5.0 requires, and outlives restarts of its server. */
async function openClient(url, options) {
  const client = createClient({ url, socket: { reconnectStrategy: 50 }, ...options });
  client.on('error', () => {});
  await client.connect();
  return client;
}

async function openServer({ password, ...options } = {}) {
  const args = [...(options.args ?? []), ...(password ? ['--requirepass', password] : [])];
  const server = await startRedis({ ...options, args });
  server.client = await openClient(server.url, { password });
  return server;
}

async function closeServer(server) {
  server.client.destroy();
  await server.dispose();
}

/** A raw client that closes after the test. */
export async function connectClient(t, url, options) {
  const client = await openClient(url, options);
  t.after(() => client.destroy());
  return client;
}

/** A server for one test: what `startRedis` gives, and a raw `client`. Takes its options, and `password`. */
export async function redisForTest(t, options) {
  const server = await openServer(options);
  afterAdapters(t, () => closeServer(server));
  return server;
}

/** The same for a whole file: await it at the top level, and give each test a `uniqueChannel`. */
export async function redisForFile(options) {
  const server = await openServer(options);
  after(() => closeServer(server));
  return server;
}

export function uniqueChannel(prefix = 'channel') {
  return `${prefix}-${randomUUID().slice(0, 8)}`;
}

/** A channel's further key, such as `deadletter`, for a name without a hash tag of its own. */
export function keyOf(channel, suffix) {
  return `{${channel}}:${suffix}`;
}

export function pairsToObject(pairs) {
  return Object.fromEntries(pairs.flatMap((name, index) => (index % 2 ? [] : [[name, pairs[index + 1]]])));
}

/** Every entry of a stream, as `{ id, fields }`. */
export async function streamEntries(client, key) {
  const entries = await client.sendCommand(['XRANGE', key, '-', '+']);
  return entries.map(([id, pairs]) => ({ id, fields: pairsToObject(pairs) }));
}

/** Reads new entries under a consumer's name, and leaves them held. */
export function readAs(client, channel, consumer, count) {
  return client.sendCommand([
    'XREADGROUP',
    'GROUP',
    GROUP,
    consumer,
    'COUNT',
    `${count}`,
    'STREAMS',
    channel,
    '>',
  ]);
}

/** Adds an entry with exactly these fields, and returns its id. */
export function addEntry(client, key, fields) {
  return client.sendCommand(['XADD', key, '*', ...Object.entries(fields).flat()]);
}

/** Sends a command about the group, whose list is empty while the stream or the group is missing. */
async function listOfGroup(client, command) {
  try {
    return await client.sendCommand(command);
  } catch (error) {
    if (/^NOGROUP|no such key/.test(error.message)) return [];
    throw error;
  }
}

/** The group's pending list, as `{ id, consumer, idleMs, deliveries }`. */
export async function heldEntries(client, channel) {
  const held = await listOfGroup(client, ['XPENDING', channel, GROUP, '-', '+', '1000000']);
  return held.map(([id, consumer, idleMs, deliveries]) => ({ id, consumer, idleMs, deliveries }));
}

/** The group's consumers, as `{ name, pending, idle }`. */
export async function groupConsumers(client, channel) {
  return (await listOfGroup(client, ['XINFO', 'CONSUMERS', channel, GROUP])).map(pairsToObject);
}

/** The server's connections, each with the fields of `CLIENT LIST`. */
export async function serverConnections(client) {
  const lines = String(await client.sendCommand(['CLIENT', 'LIST']))
    .trim()
    .split('\n');
  return lines.map((line) => Object.fromEntries(line.split(' ').map((field) => field.split('='))));
}

/** How many connections wait in a blocking read. */
export async function blockedReaders(client) {
  return (await serverConnections(client)).filter(({ flags }) => flags.includes('b')).length;
}

/** Redis's clock, in milliseconds since 1970. */
export async function redisNow(client) {
  const [seconds, micros] = await client.sendCommand(['TIME']);
  return Number(seconds) * 1000 + Math.floor(Number(micros) / 1000);
}

/** The parsed `content` of every entry of a stream. */
export async function storedMessages(client, key) {
  return (await streamEntries(client, key)).map(({ fields }) => JSON.parse(fields.content));
}

/** Every key that belongs to a channel from `uniqueChannel`. */
export function keysOfChannel(client, channel) {
  return client.keys(`*${channel}*`);
}

/** How often the server has run a command, inside scripts too. */
export async function commandCalls(client, name) {
  const stats = await client.info('commandstats');
  return Number(new RegExp(`^cmdstat_${name}:calls=(\\d+)`, 'm').exec(stats)?.[1] ?? 0);
}

/** Whether the server knows users with rules for commands, keys and Pub/Sub, as Redis does from 6.2. */
export async function hasAcl(client) {
  return Object.keys(await client.configGet('acl-pubsub-default')).length > 0;
}

/** Waits until the stream has no entry and the group holds none. */
export function untilEmpty(client, channel) {
  return until(
    async () => (await client.xLen(channel)) === 0 && (await heldEntries(client, channel)).length === 0,
    `an empty stream ${channel}`,
  );
}

/** When an attempt's entry was added to the stream, by Redis's clock. */
export function enteredAt({ id }) {
  return Number(id.split('-')[0]);
}

/** Those that exist of the keys that hold delayed messages. */
export async function keysOfDelays(client, channel) {
  return (await client.keys(keyOf(channel, 'queue-*'))).filter((key) => /-(due|bodies)$/.test(key));
}
