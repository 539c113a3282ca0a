import { FlowProducer, Queue, QueueEvents, Worker } from 'bullmq';
import { withResult } from '../harness/messages.mjs';
import { sum } from '../harness/numbers.mjs';

/** @import { Processor } from 'bullmq' */
/** @import { Message, SendOptions } from '../types.js' */

/**
 * @param {import('../types.js').QueueSettings} settings
 * @param {boolean} keepsResults Otherwise finished jobs are removed, as they are by the other queues.
 * @returns {Promise<import('../types.js').Queue>}
 */
export async function open({ url }, keepsResults) {
  const removeOnComplete = !keepsResults;
  /** @type {(message: Message, options?: SendOptions) => import('bullmq').JobsOptions} */
  const jobOptions = ({ n }, options) => {
    if (options?.priorities) return { removeOnComplete, priority: 1 + (n % options.priorities) };
    return options?.maxRetries
      ? { removeOnComplete, attempts: options.maxRetries + 1 }
      : { removeOnComplete };
  };
  const { hostname, port } = new URL(url);
  const connection = { host: hostname, port: Number(port) };
  /** @type {{ close(): Promise<void> }[]} */
  const opened = [];
  /** @type {<T extends { waitUntilReady(): Promise<unknown>, close(): Promise<void> }>(part: T) => Promise<T>} */
  const ready = async (part) => {
    opened.push(part);
    await part.waitUntilReady();
    return part;
  };
  return {
    async producer(channel) {
      const queue = await ready(new Queue(channel, { connection }));
      /** @type {QueueEvents | undefined} */
      let events;
      return {
        async request(message) {
          if (!events) {
            opened.push((events = new QueueEvents(channel, { connection })));
            await events.waitUntilReady();
          }
          return (await queue.add('job', message, jobOptions(message))).waitUntilFinished(events);
        },
        publish: (message, options) => queue.add('job', message, jobOptions(message, options)),
        publishMany: (messages, options) =>
          queue.addBulk(messages.map((data) => ({ name: 'job', data, opts: jobOptions(data, options) }))),
      };
    },
    async consumer(channel, { concurrency, handler, readsSignal }) {
      const handle = keepsResults ? withResult(handler) : handler;
      // BullMQ makes a signal only for a processor that declares the third parameter.
      /** @type {Processor<Message>} */
      const processor = readsSignal
        ? (job, _token, signal) => handler(job.data, { signal })
        : (job) => handle(job.data);
      const worker = await ready(new Worker(channel, processor, { connection, concurrency, autorun: false }));
      return () => void worker.run();
    },
    async stepConsumer(channel, { concurrency, steps, work, handler }) {
      const queue = await ready(new Queue(channel, { connection }));
      // BullMQ's pattern for step jobs: the job's data says where a retry goes on.
      /** @type {Processor<Message & { step?: number }>} */
      const processor = async (job) => {
        for (let step = job.data.step ?? 0; step < steps.length; step++) {
          await work(job.data, step);
          await job.updateData({ ...job.data, step: step + 1 });
        }
        await handler(job.data, async () => (await queue.getJob(String(job.id)))?.data.step);
      };
      const worker = await ready(new Worker(channel, processor, { connection, concurrency, autorun: false }));
      return () => void worker.run();
    },
    async isolatedConsumer(channel, { concurrency, module, handled }) {
      const worker = await ready(new Worker(channel, module, { connection, concurrency, autorun: false }));
      worker.on('completed', (job) => handled(job.data));
      return () => void worker.run();
    },
    async mapper(names, { concurrency, children, child }) {
      /** @type {Processor} */
      const parent = async (job) => sum(Object.values(await job.getChildrenValues()));
      await ready(new Worker(names.children, (job) => child(job.data), { connection, concurrency }));
      await ready(new Worker(names.parents, parent, { connection }));
      const events = await ready(new QueueEvents(names.parents, { connection }));
      const flows = await ready(new FlowProducer({ connection }));
      return async () => {
        const { job } = await flows.add({
          name: 'parent',
          queueName: names.parents,
          children: children().map((data) => ({
            name: 'job',
            queueName: names.children,
            data,
            opts: jobOptions(data),
          })),
        });
        return job.waitUntilFinished(events);
      };
    },
    close: async () => void (await Promise.all(opened.map((each) => each.close()))),
  };
}
