// Uses each part of the core that differs between platforms: sockets, TLS, threads, timers and time zones.
// Prints what came of it, and which binary did it.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename } from 'node:path';
import process from 'node:process';
import Plugin, { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const [url, caFile, name] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url, tls: { ca: readFileSync(caFile, 'utf8') }, logger: {} });
const channel = queue.channel(name, { maxRetries: 1, keep: 600_000 });
channel.subscribe({
  concurrency: 10,
  process(text, { retried }) {
    if (text === 'again' && retried === 0) throw new Error('the first attempt fails');
    return `${text} ${retried}`;
  },
});
await queue.connect();

const published = await Promise.all([
  channel.publish('chào 世界'),
  channel.publish('again'),
  channel.publish('later', { delay: 50 }),
]);
const results = await Promise.all(published.map(({ id }) => channel.result(id)));
await channel.schedule('new year', { cron: '0 0 1 1 *', timeZone: 'Asia/Tokyo', message: 'due' });
const [{ nextAt }] = await channel.schedules();
await queue.close();

const loaded = Object.keys(createRequire(import.meta.url).cache).filter((file) => file.endsWith('.node'));
console.log(
  JSON.stringify({
    plugin: typeof Plugin,
    results,
    newYear: new Date(nextAt).toISOString().slice(5, 16),
    binaries: loaded.map((file) => basename(file)),
  }),
);
