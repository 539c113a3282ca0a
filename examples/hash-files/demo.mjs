// Hashes every file of a folder through the queue, with one producer and two worker processes.
// One job fails once and one worker is killed, to show that neither loses anything.
import { randomBytes } from 'node:crypto';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { showDashboard } from './dashboard.mjs';
import { listFiles, printable } from './files.mjs';
import { hashThroughQueue } from './producer.mjs';
import { checkResults, reportRate } from './report.mjs';
import { provideRedis } from './server.mjs';
import { count, say } from './terminal.mjs';
import { Workers } from './workers.mjs';

const USAGE = 'Usage: npm run demo -- [folder] [--dashboard]';
const DEFAULT_FOLDER = fileURLToPath(new URL('../../node_modules', import.meta.url));
const INTERRUPTED = new Error('Interrupted.');

const stopping = new AbortController();
const { signal } = stopping;
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => stopping.abort(INTERRUPTED));
// As with `npm run demo | head`: nobody reads any more, but the clean-up must still happen.
process.stdout.on('error', () => stopping.abort(INTERRUPTED));

function readArguments() {
  const { values, positionals } = parseArgs({
    options: { dashboard: { type: 'boolean' } },
    allowPositionals: true,
    strict: false,
  });
  const { dashboard, ...unknown } = values;
  if (positionals.length > 1 || Object.keys(unknown).length > 0) throw new Error(USAGE);
  // npm runs scripts in the checkout, and keeps the folder where the command was typed in INIT_CWD.
  return { folder: resolve(process.env.INIT_CWD ?? '', positionals[0] ?? DEFAULT_FOLDER), dashboard };
}

/** @param {string} folder */
async function findFiles(folder) {
  const { top, paths, skipped, unreadableFolders } = await listFiles(folder, signal);
  say(`Found ${count(paths.length, 'file')} in ${printable(top)}.`);
  if (skipped > 0) say(`Skipped links and special files: ${skipped}.`);
  if (unreadableFolders > 0) say(`Skipped ${count(unreadableFolders, 'folder')} that could not be read.`);
  return paths;
}

let killed = false;

/**
 * One death is staged. Any other ends the demo.
 * @param {string} name
 * @param {string} cause
 */
function onWorkerDeath(name, cause) {
  if (killed || cause !== 'SIGKILL')
    return stopping.abort(new Error(`${name} ended unexpectedly: ${cause}.`));
  killed = true;
  say(`Killed: ${name} got SIGKILL in the middle of its jobs. They come back when its lease runs out.`);
}

async function main() {
  const startedAt = Date.now();
  const { folder, dashboard } = readArguments();
  const paths = await findFiles(folder);
  if (paths.length === 0) return say('There is nothing to hash. Name a folder that has files.');

  const prefix = `demo-${randomBytes(4).toString('hex')}`;
  const channels = { jobs: `${prefix}.files`, results: `${prefix}.hashes` };
  const redis = await provideRedis(Object.values(channels));
  const workers = new Workers(channels, onWorkerDeath);
  /** @type {RedisQueueAdapter | undefined} */
  let queue;
  try {
    queue = new RedisQueueAdapter({ instanceId: 'producer' });
    await queue.connect();
    await Promise.all([workers.start(signal), workers.start(signal)]);

    const run = await hashThroughQueue(queue, channels, paths, signal);
    reportRate(run);
    await checkResults(run, startedAt, signal);

    if (dashboard) {
      await workers.start(signal);
      await showDashboard(queue, channels, paths, signal);
      if (signal.reason !== INTERRUPTED) throw signal.reason;
    }
  } finally {
    const connected = queue?.isConnected() ?? false;
    const graceful = await workers.stop();
    await queue?.close();
    await redis.cleanUp(connected);
    if (!graceful) process.exitCode = 1;
    if (connected) say(graceful ? 'Shut down gracefully.' : 'A worker did not shut down gracefully.');
  }
}

await main().catch((error) => {
  console.error((signal.reason ?? error).message);
  process.exitCode = signal.reason === INTERRUPTED ? 130 : 1;
});
