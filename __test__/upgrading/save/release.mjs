// A built release, as the scenes use it. It notes what they publish, and what the release then says it has.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { callDashboard, startDashboard } from '../../support/command.mjs';
import { untilStats } from '../../support/inspect.mjs';
import { startProxy } from '../../support/proxy.mjs';
import host from '../../support/small-host.cjs';
import { startWorker } from '../../support/worker.mjs';

const logger = { debug() {}, info() {}, warn() {}, error() {} };
const pick = (rows, ...fields) => rows.map((row) => Object.fromEntries(fields.map((key) => [key, row[key]])));

export async function openRelease(folder, { url, client, storage, cleanups }) {
  const module = pathToFileURL(join(folder, 'dist', 'index.mjs')).href;
  const api = await import(module);
  const scope = { after: (cleanup) => cleanups.push(cleanup) };
  const opened = [];

  async function connect(options) {
    const queue = new api.RedisQueueAdapter({ url, logger, instanceId: 'saver', lease: 1000, ...options });
    cleanups.push(() => queue.close({ timeout: 0 }));
    await queue.connect();
    return queue;
  }

  /** `options` are the adapter's. */
  async function channel(name, options = {}) {
    const queue = await connect(options);
    const typed = queue.channel?.(name);
    const published = {};
    opened.push({ name, prefix: options.prefix, queue, typed, published });
    const publisher =
      (send) =>
      async (label, publishOptions, content = { name: label }) => {
        const { id } = await send(content, publishOptions);
        published[label] = { messageId: id, content, options: publishOptions };
        return id;
      };
    return {
      name,
      queue,
      typed,
      untilStats: (counts) => untilStats(queue, name, counts),
      /** Through the host's interface. */
      enqueue: publisher((...args) => queue.enqueue(name, ...args)),
      /** Through the typed channel. */
      publish: publisher((...args) => typed.publish(...args)),
      /** Runs a consumer until `ended`, a function or the counts to reach, and closes it. */
      async consume(process, ended, { concurrency, ...consumerOptions } = {}) {
        const consumer = await connect({ ...options, ...consumerOptions });
        consumer.subscribe(name, { process, concurrency });
        await (typeof ended === 'function' ? ended() : untilStats(queue, name, ended));
        await consumer.close({ timeout: 0 });
      },
      /** A process whose handlers hang, to be killed. */
      worker: (settings) =>
        startWorker(scope, {
          url,
          module,
          channel: name,
          act: 'hold',
          instanceId: 'killed',
          ...options,
          ...settings,
        }),
    };
  }

  async function askDashboard({ action, ...params }) {
    const dashboard = await startDashboard(scope, url, { command: join(folder, 'dist', 'cli.js') });
    const { error } = await callDashboard(dashboard, action, params);
    if (error) throw new Error(JSON.stringify(error));
  }

  /** The plugin, behind a `link` to Redis that can fail. */
  async function plugin(prefix) {
    const link = await startProxy(url);
    cleanups.push(() => link.close());
    const variables = { QUEUE_ADAPTER: 'redis', QUEUE_ADAPTER_REDIS_URL: link.url, QUEUE_PREFIX: prefix };
    Object.assign(process.env, variables);
    const { hosted } = new host.Application({ name: 'main', storage, logger }).load(api.default);
    for (const name of Object.keys(variables)) delete process.env[name];
    await hosted.connect();
    return { hosted, link };
  }

  async function describe({ name, prefix, queue, typed, published }) {
    const labelled = (rows) => rows.filter(({ content }) => typeof content !== 'number');
    const page = { limit: 1000 };
    const listed = {
      delayed: pick(labelled(await queue.delayed(name, page)), 'messageId', 'retried', 'dueAt'),
      dead: pick(
        labelled(await queue.deadLetters(name, page)),
        'messageId',
        'reason',
        'error',
        'retried',
        'deadAt',
      ),
      schedules: await typed?.schedules(),
      history: await typed?.history(),
      changes: await typed?.changes(),
    };
    return {
      name,
      prefix,
      published,
      ...Object.fromEntries(Object.entries(listed).filter(([, rows]) => rows?.length)),
    };
  }

  return {
    api,
    client,
    channel,
    askDashboard,
    plugin,
    async leave() {
      // A listing leaves the time of its scan in the registry.
      await opened[0].queue.channels();
      const channels = await Promise.all(opened.map(describe));
      await Promise.all(opened.map(({ queue }) => queue.close()));
      return channels.toSorted((one, other) => one.name.localeCompare(other.name));
    },
  };
}
