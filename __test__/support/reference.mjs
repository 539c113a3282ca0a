// A producer and consumer that act as the original adapter does, faults included: several round trips a
// message, no leases, no dead letters. It stands in for the original in mixed fleets and in benchmarks.
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'redis';

const GROUP = 'DIGIFORCE_APP';
const MAX_LEN = '100000';
const DEFAULT_TIMEOUT = 15_000;
const DEFAULT_INTERVAL = 250;

/**
 * @typedef {{ timeout?: number, maxRetries?: number, retried?: number, timestamp?: number }} Options
 * @typedef {{ id: string, retried: number, signal: AbortSignal, queueOptions: Options }} Context
 * @typedef {object} QueueEvent
 * @property {(message: any, context: Context) => unknown} process
 * @property {() => boolean} [idle]
 * @property {number} [concurrency]
 * @property {number} [interval]
 * @typedef {{ id: string, content: unknown, options: Options }} Entry
 * @typedef {{ info?(line: string): unknown, error?(line: string): unknown }} Logger
 */

/** @param {string} url */
function newClient(url) {
  return createClient({ url });
}

/** @typedef {ReturnType<typeof newClient>} Client */

/**
 * @param {[string, string[]]} entry
 * @returns {Entry}
 */
function parseEntry([id, fields]) {
  /** @param {string} name */
  const field = (name) => JSON.parse(String(fields[fields.indexOf(name) + 1]));
  return { id, content: field('content'), options: field('options') };
}

export class ReferenceAdapter {
  #url;
  #consumer;
  #logger;
  /** @type {Client | undefined} */
  #client;
  #closing = false;
  /** @type {Map<string, QueueEvent>} */
  #events = new Map();
  /** @type {Set<Promise<void>>} */
  #loops = new Set();

  /** @param {{ url: string, instanceId?: string | number, logger?: Logger }} options */
  constructor({ url, instanceId = 'reference', logger = {} }) {
    this.#url = url;
    this.#consumer = String(instanceId);
    this.#logger = logger;
  }

  isConnected() {
    return this.#client !== undefined;
  }

  async connect() {
    if (this.#client) return;
    this.#client = await this.#dial();
    this.#closing = false;
    for (const [channel, event] of this.#events) this.#startLoop(channel, event);
  }

  async close() {
    this.#closing = true;
    await Promise.all(this.#loops);
    const client = this.#client;
    this.#client = undefined;
    await client?.close();
  }

  /**
   * @param {string} channel
   * @param {QueueEvent} event
   */
  subscribe(channel, event) {
    if (this.#events.has(channel)) return;
    this.#events.set(channel, event);
    if (this.#client) this.#startLoop(channel, event);
  }

  /** @param {string} channel */
  unsubscribe(channel) {
    this.#events.delete(channel);
  }

  /**
   * @param {string} channel
   * @param {unknown} message
   * @param {Options} [options]
   */
  async publish(channel, message, options = {}) {
    const fields = ['content', JSON.stringify(message), 'options', JSON.stringify(options)];
    await this.#send(['XADD', channel, 'MAXLEN', '~', MAX_LEN, '*', ...fields]);
  }

  async #dial() {
    const client = newClient(this.#url);
    client.on('error', (error) => this.#logger.error?.(String(error)));
    await client.connect();
    return client;
  }

  /** @param {string[]} command */
  #send(command) {
    if (!this.#client) throw new Error('the reference adapter is not connected');
    return this.#client.sendCommand(command);
  }

  /**
   * @param {string} channel
   * @param {QueueEvent} event
   */
  #startLoop(channel, event) {
    const loop = this.#consume(channel, event).finally(() => this.#loops.delete(loop));
    this.#loops.add(loop);
  }

  /**
   * @param {string} channel
   * @param {QueueEvent} event
   */
  async #consume(channel, event) {
    const { concurrency, interval = DEFAULT_INTERVAL, idle = () => true } = event;
    const slots = concurrency || 1;
    /** @type {Set<Promise<void>>} */
    const running = new Set();
    const reader = await this.#dial();
    this.#logger.info?.(`redis queue channel (${channel}) client connected`);
    await this.#createGroup(channel);

    while (!this.#closing && this.#events.get(channel) === event) {
      if (running.size >= slots) {
        await Promise.all(running);
      } else if (!idle.call(event)) {
        await sleep(interval);
      } else {
        const entries = await this.#read(reader, channel, slots - running.size, interval);
        if (entries.length > 0 && !idle.call(event)) {
          for (const entry of entries) await this.#moveToTail(channel, entry);
          await sleep(interval);
          continue;
        }
        for (const entry of entries) {
          const attempt = this.#attempt(channel, event, entry)
            .catch((error) => void this.#logger.error?.(String(error)))
            .finally(() => running.delete(attempt));
          running.add(attempt);
        }
      }
    }
    await Promise.all(running);
    await reader.close();
  }

  /** @param {string} channel */
  async #createGroup(channel) {
    try {
      await this.#send(['XGROUP', 'CREATE', channel, GROUP, '0', 'MKSTREAM']);
    } catch (error) {
      if (!String(error).includes('BUSYGROUP')) throw error;
    }
  }

  /**
   * @param {Client} reader
   * @param {string} channel
   * @param {number} count
   * @param {number} blockMs
   */
  async #read(reader, channel, count, blockMs) {
    const limits = ['COUNT', String(count), 'BLOCK', String(blockMs)];
    const command = ['XREADGROUP', 'GROUP', GROUP, this.#consumer, ...limits, 'STREAMS', channel, '>'];
    /** @type {[string, [string, string[]][]][] | null} */
    const streams = await reader.sendCommand(command);
    return streams?.[0]?.[1].map(parseEntry) ?? [];
  }

  /**
   * @param {string} channel
   * @param {QueueEvent} event
   * @param {Entry} entry
   */
  async #attempt(channel, event, entry) {
    const { id, content, options } = entry;
    const { timeout = DEFAULT_TIMEOUT, maxRetries = 0, retried = 0 } = options;
    try {
      await event.process(content, {
        id,
        retried,
        signal: AbortSignal.timeout(timeout),
        queueOptions: options,
      });
    } catch (error) {
      if (retried < maxRetries) {
        return this.#moveToTail(channel, { id, content, options: { ...options, retried: retried + 1 } });
      }
      this.#logger.error?.(String(error));
    }
    await this.#remove(channel, id);
  }

  /**
   * @param {string} channel
   * @param {Entry} entry
   */
  async #moveToTail(channel, { id, content, options }) {
    await this.publish(channel, content, options);
    await this.#remove(channel, id);
  }

  /**
   * @param {string} channel
   * @param {string} id
   */
  async #remove(channel, id) {
    await this.#send(['XACK', channel, GROUP, id]);
    await this.#send(['XDEL', channel, id]);
  }
}
