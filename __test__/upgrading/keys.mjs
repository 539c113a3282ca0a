// A server's keys as JSON, and back, by commands that every supported server has. A character stands for a byte.
import { RESP_TYPES } from 'redis';

const bytesOf = (text) => Buffer.from(String(text), 'latin1');
const textOf = (reply) =>
  Array.isArray(reply) ? reply.map(textOf) : Buffer.isBuffer(reply) ? reply.toString('latin1') : reply;
const pairsOf = (list) => list.flatMap((name, at) => (at % 2 ? [] : [[name, list[at + 1]]]));
const objectOf = (list) => Object.fromEntries(pairsOf(list));
const byName = ([one], [other]) => (one < other ? -1 : 1);

function sender(client) {
  const typeMapping = { [RESP_TYPES.BLOB_STRING]: Buffer };
  return (...command) => client.sendCommand(command.map(bytesOf), { typeMapping }).then(textOf);
}

const READERS = {
  string: async (send, key) => ({ value: await send('GET', key) }),
  hash: async (send, key) => ({ fields: pairsOf(await send('HGETALL', key)).toSorted(byName) }),
  zset: async (send, key) => ({ members: pairsOf(await send('ZRANGE', key, 0, -1, 'WITHSCORES')) }),
  async stream(send, key) {
    const groups = [];
    for (const group of (await send('XINFO', 'GROUPS', key)).map(objectOf)) {
      const pending = await send('XPENDING', key, group.name, '-', '+', group.pending);
      groups.push({
        name: group.name,
        lastId: group['last-delivered-id'],
        consumers: (await send('XINFO', 'CONSUMERS', key, group.name)).map((each) => objectOf(each).name),
        pending: pending.map(([id, consumer, idleMs, deliveries]) => ({ id, consumer, idleMs, deliveries })),
      });
    }
    const lastId = objectOf(await send('XINFO', 'STREAM', key))['last-generated-id'];
    return { lastId, groups, entries: (await send('XRANGE', key, '-', '+')).map((entry) => entry.flat()) };
  },
};

/** Every key of a server, or the chosen ones. Nobody may write to those meanwhile. */
export async function readKeys(client, isChosen = () => true) {
  const send = sender(client);
  const keys = [];
  for (const key of (await send('KEYS', '*')).filter(isChosen).toSorted()) {
    const [type, ttl] = [await send('TYPE', key), await send('PTTL', key)];
    keys.push({ key, type, ...(ttl >= 0 && { ttl }), ...(await READERS[type](send, key)) });
  }
  return keys;
}

const WRITERS = {
  string: ({ key, value }) => [['SET', key, value]],
  hash: ({ key, fields }) => [['HSET', key, ...fields.flat()]],
  zset: ({ key, members }) => [['ZADD', key, ...members.flatMap((member) => member.toReversed())]],
  *stream({ key, lastId, groups, entries }) {
    // Only an entry that exists can be made pending, so one that was deleted while held is there for a moment.
    const held = groups.flatMap(({ pending }) => pending.map(({ id }) => id));
    const deleted = [...new Set([...held, lastId])].filter(
      (id) => id !== '0-0' && !entries.some((entry) => entry[0] === id),
    );
    const inOrder = [...entries, ...deleted.map((id) => [id, '', ''])].toSorted(([one], [other]) =>
      one.localeCompare(other, 'en', { numeric: true }),
    );
    for (const entry of inOrder) yield ['XADD', key, ...entry];
    for (const { name, lastId: lastRead, consumers, pending } of groups) {
      yield ['XGROUP', 'CREATE', key, name, lastRead, 'MKSTREAM'];
      // Redis 5.0 has no CREATECONSUMER.
      for (const consumer of consumers) yield ['XREADGROUP', 'GROUP', name, consumer, 'STREAMS', key, 0];
      for (const { id, consumer, idleMs, deliveries } of pending) {
        const state = ['IDLE', idleMs, 'RETRYCOUNT', deliveries];
        yield ['XCLAIM', key, name, consumer, 0, id, ...state, 'FORCE', 'JUSTID'];
      }
    }
    if (deleted.length > 0) yield ['XDEL', key, ...deleted];
  },
};

/** Writes what `readKeys` gave. */
export async function writeKeys(client, keys) {
  const send = sender(client);
  const commands = keys.flatMap((stored) => [
    ...WRITERS[stored.type](stored),
    ...(stored.ttl === undefined ? [] : [['PEXPIRE', stored.key, stored.ttl]]),
  ]);
  await Promise.all(commands.map((command) => send(...command)));
}
