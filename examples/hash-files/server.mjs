import { createClient } from 'redis';
import { startRedis } from '../../scripts/redis.mjs';
import { say } from './terminal.mjs';

/**
 * Sees to it that QUEUE_ADAPTER_REDIS_URL names a server, for this process and its children.
 * @param {string[]} channels
 * @returns {Promise<{ cleanUp: (used: boolean) => Promise<void> }>}
 */
export async function provideRedis(channels) {
  const url = process.env.QUEUE_ADAPTER_REDIS_URL?.trim();
  if (url) {
    say(`Using the Redis of QUEUE_ADAPTER_REDIS_URL, on the channels ${channels.join(' and ')}.`);
    return { cleanUp: async (used) => (used ? removeChannels(url, channels) : undefined) };
  }
  const server = await startRedis({ detached: true });
  process.env.QUEUE_ADAPTER_REDIS_URL = server.url;
  say(`Started a private Redis at ${server.url}.`);
  return { cleanUp: server.dispose };
}

/**
 * The adapter never deletes a channel, so this takes a plain client, which knows only plain URLs.
 * @param {string} url
 * @param {string[]} channels
 */
async function removeChannels(url, channels) {
  try {
    const client = createClient({ url, socket: { reconnectStrategy: false } }).on('error', () => {});
    await client.connect();
    try {
      for (const name of channels) {
        for await (const keys of client.scanIterator({ MATCH: `{${name}}:*`, COUNT: 1000 })) {
          if (keys.length > 0) await client.unlink(keys);
        }
      }
      await client.unlink(channels);
    } finally {
      client.destroy();
    }
  } catch {
    say(`The keys with ${channels.join(' or ')} in their names are left in Redis, and can be deleted.`);
  }
}
