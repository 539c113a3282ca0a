import { Cluster, Redis } from 'ioredis';
import { sum } from './numbers.mjs';

/** The benchmark's own view of a Redis server or cluster. */
export class Server {
  /**
   * @param {string} url What the contenders connect to.
   * @param {Redis | Cluster} client
   */
  constructor(url, client) {
    this.url = url;
    this.client = client;
  }

  get #nodes() {
    return this.client instanceof Cluster ? this.client.nodes('master') : [this.client];
  }

  /** @param {string} section */
  info(section) {
    return Promise.all(this.#nodes.map((node) => node.info(section)));
  }

  /** User and system time so far. */
  async cpuMs() {
    const text = (await this.info('cpu')).join('\n');
    return (
      1000 * sum([...text.matchAll(/^used_cpu_(?:sys|user):([\d.]+)/gm)].map((match) => Number(match[1])))
    );
  }

  /**
   * Adds up the replies. They come from one transaction, so a message that moves is never missed.
   *
   * @param {import('../types.js').Command[]} commands
   */
  async count(commands) {
    const replies = (await this.client.multi(commands).exec()) ?? [];
    return sum(
      replies.map(([error, reply]) => {
        if (error) throw error;
        return Number(reply);
      }),
    );
  }

  async resetStatistics() {
    await Promise.all(this.#nodes.map((node) => node.config('RESETSTAT')));
  }
}

/** @param {number} port */
export async function connectTo(port) {
  const client = new Redis({ host: '127.0.0.1', port, lazyConnect: true });
  await client.connect();
  return client;
}
