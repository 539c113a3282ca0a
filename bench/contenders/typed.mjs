import { groupOf, withResult } from '../harness/messages.mjs';
import { sum } from '../harness/numbers.mjs';

/** @import { Message, Queue } from '../types.js' */

const PARENT_KEEP_MS = 3_600_000;

/**
 * Connects this package, and uses it through `channel()`.
 *
 * @param {import('../../js/index.js').RedisQueueAdapter} adapter
 * @param {{ keep?: number, batchSize?: number }} variant With `batchSize`, it runs one batch at a time.
 * @param {typeof import('../../js/index.js').isolated} isolated
 * @returns {Promise<Queue>}
 */
export async function openTyped(adapter, { batchSize, ...defaults }, isolated) {
  await adapter.connect();
  /** @type {(name: string) => import('../../js/index.js').Channel<Message>} */
  const channelOf = (name) => adapter.channel(name, defaults);
  return {
    async producer(name) {
      const channel = channelOf(name);
      /** @type {import('../types.js').Producer['publish']} */
      const publish = (message, options) => {
        if (options?.groups)
          return channel.publish(message, {
            group: groupOf(message, options.groups),
            maxRetries: options.maxRetries,
          });
        if (options?.priorities)
          return channel.publish(message, { priority: 1 + (message.n % options.priorities) });
        return channel.publish(message, options);
      };
      return {
        publish,
        publishMany: (messages, options) => Promise.all(messages.map((message) => publish(message, options))),
        request: async (message) => channel.result((await channel.publish(message)).id),
      };
    },
    async consumer(name, { concurrency, handler }) {
      const channel = channelOf(name);
      /** @type {import('../../js/index.js').BatchEvent<Message>['process']} */
      const process = (batch) => batch.forEach(({ message }) => handler(message));
      if (batchSize) return () => channel.subscribeBatch({ size: batchSize, process });
      return () => channel.subscribe({ concurrency, process: defaults.keep ? withResult(handler) : handler });
    },
    async stepConsumer(name, { concurrency, steps, work, handler }) {
      const channel = channelOf(name);
      /** @param {string} id */
      const countStored = async (id) =>
        (await channel.status(id))?.steps?.filter(({ state }) => state === 'done').length ?? 0;
      return () =>
        channel.subscribe({
          concurrency,
          async process(message, { step, messageId }) {
            for (const [index, stepName] of steps.entries())
              await step.run(stepName, () => work(message, index));
            await handler(message, () => countStored(messageId));
          },
        });
    },
    async isolatedConsumer(name, { concurrency, module, handled }) {
      const inChild = isolated(module);
      return () =>
        channelOf(name).subscribe({
          concurrency,
          process: (message, context) => inChild(message, context).then(() => handled(message)),
        });
    },
    async mapper(names, { concurrency, children, child }) {
      const parents = adapter.channel(names.parents, { keep: PARENT_KEEP_MS });
      /** @type {import('../../js/index.js').Channel<Message, number>} */
      const parts = adapter.channel(names.children);
      parts.subscribe({ concurrency, process: child });
      parents.subscribe({ process: async (_, { step }) => sum(await step.map('parts', parts, children())) });
      await Promise.all([parents.stats(), parts.stats()]);
      return async () => parents.result((await parents.publish({})).id);
    },
    channel: channelOf,
    isolated,
    close: () => adapter.close(),
  };
}
