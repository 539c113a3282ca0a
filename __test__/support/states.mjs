// Puts channels into the states that an operator looks at.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { publishAll, range, record } from './queue.mjs';
import { addEntry, GROUP, readAs } from './redis.mjs';
import { aborted, until } from './wait.mjs';

/** Would clear a terminal, retitle it, start a line and reverse what follows. */
export const STEERING_TEXT = 'a\u001b[2J\u001b]0;title\u0007\r\n\u009b31m\u202ez';

export const STEERING_CHARACTER = /(?!\n)[\p{Cc}\u202e]/u;

/** Runs each message into a handler that throws `errorFor(message)`, until all are dead letters. */
export async function makeDeadLetters(url, channel, messages, errorFor = () => new Error('it broke')) {
  const queue = new RedisQueueAdapter({ url, logger: {} });
  await queue.connect();
  try {
    const expected = (await queue.stats(channel)).dead + messages.length;
    await publishAll(queue, channel, messages);
    function process(message) {
      throw errorFor(message);
    }
    // With one slot, a busy machine would make a round trip for each.
    queue.subscribe(channel, { concurrency: 100, process });
    await untilStats(queue, channel, { dead: expected });
    return await queue.deadLetters(channel, { limit: 1000 });
  } finally {
    await queue.close();
  }
}

/** Has `queue` start `count` new messages, whose handlers run until their signals abort. */
export async function holdMessages(queue, channel, count) {
  await publishAll(queue, channel, range(count), { timeout: 3_600_000 });
  const attempts = record(queue, channel, {
    concurrency: count,
    process: (_, { signal }) => aborted(signal),
  });
  await until(() => attempts.length === count, 'the handlers to start');
  return attempts;
}

/** Adds entries as the original adapter does, and returns their ids. */
export function addAsOriginal(client, channel, count) {
  const add = (index) => addEntry(client, channel, { content: String(index), options: '{}' });
  return Promise.all(range(count).map(add));
}

/** Reads entries as the original adapter does, and leaves them pending. */
export async function holdAsOriginal(client, channel, consumer, count) {
  await client.sendCommand(['XGROUP', 'CREATE', channel, GROUP, '0', 'MKSTREAM']).catch((error) => {
    if (!error.message.includes('BUSYGROUP')) throw error;
  });
  await readAs(client, channel, consumer, count);
}

export async function untilStats(queue, channel, expected) {
  let stats;
  const matches = async () => {
    stats = await queue.stats(channel);
    return Object.entries(expected).every(([name, value]) => stats[name] === value) && stats;
  };
  return until(matches, () => `${JSON.stringify(expected)}, but the stats are ${JSON.stringify(stats)}`);
}

export function countsOf({ waiting, active, delayed, dead }) {
  return { waiting, active, delayed, dead };
}

export function idsOf(items) {
  return items.map(({ id }) => id);
}
