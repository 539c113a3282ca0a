// One process of a Sentinel or Cluster topology.
import { createClient } from 'redis';
import { freePort, startRedis } from '../../scripts/redis.mjs';
import { tlsArgs } from './certificates.mjs';
import { until } from './wait.mjs';

/** A `failureTimeout` for tests that want no failure noticed: a short one also runs out when the machine is busy. */
export const NEVER = 600_000;

// Never connected. `createClient` builds a class for each new URL, which is slow for dozens of nodes.
const template = createClient();

/**
 * @typedef {object} NodeOptions
 * @property {string} [binary]
 * @property {string} [password]
 * @property {import('./certificates.mjs').Authority} [authority] Turns TLS on, between the nodes too.
 * @property {string} [hosts] The names in its certificate.
 * @property {(string | number)[]} [args]
 * @property {string} [configFile]
 */

export class TopologyNode {
  /** False while it is killed or frozen. */
  answers = true;
  #server;
  #client;
  /** @type {Promise<unknown> | undefined} */
  #connected;

  /**
   * @param {import('../../scripts/redis.mjs').RedisServer} server
   * @param {number} port Where clients and other nodes connect. `call` always uses the port without TLS.
   * @param {string} [password]
   */
  constructor(server, port, password) {
    this.#server = server;
    this.#client = template.duplicate({
      password,
      socket: { host: '127.0.0.1', port: server.port, reconnectStrategy: false, connectTimeout: 60_000 },
    });
    this.#client.on('error', () => {});
    this.port = port;
    this.address = `127.0.0.1:${port}`;
  }

  /** @param {NodeOptions} options */
  static async start({ authority, hosts, password, args = [], ...options }) {
    const plainPort = await freePort();
    const port = authority ? await freePort() : plainPort;
    const tls = authority
      ? [...tlsArgs(port, authority, { hosts }), '--tls-replication', 'yes', '--tls-cluster', 'yes']
      : [];
    const auth = password ? ['--requirepass', password, '--masterauth', password] : [];
    const server = await startRedis({ ...options, port: plainPort, args: [...tls, ...auth, ...args] });
    return new TopologyNode(server, port, password);
  }

  /**
   * @param {(string | number)[]} command
   * @returns {Promise<any>}
   */
  async call(...command) {
    // A failover closes the connection, and so does a kill.
    if (!this.#client.isOpen) this.#connected = this.#client.connect();
    await this.#connected;
    return this.#client.sendCommand(command.map((word) => (Buffer.isBuffer(word) ? word : String(word))));
  }

  /**
   * The same for polling: undefined in place of an error, and from a node that is killed or frozen.
   * @param {(string | number)[]} command
   */
  async ask(...command) {
    return this.answers ? this.call(...command).catch(() => undefined) : undefined;
  }

  async isPrimary() {
    return (await this.ask('ROLE'))?.[0] === 'master';
  }

  /** @param {TopologyNode} primary */
  async follows(primary) {
    const [role, , port, link] = (await this.ask('ROLE')) ?? [];
    return role === 'slave' && port === primary.port && link === 'connected';
  }

  kill() {
    this.answers = false;
    return this.#server.stop('SIGKILL');
  }

  /** Starts a killed node again. It has lost its data, so wait for its successor first. */
  async restart() {
    await this.#server.start();
    this.answers = true;
  }

  /** Its connections stay open and silent, as when its machine drops off the network. */
  freeze() {
    this.answers = false;
    process.kill(this.#server.pid, 'SIGSTOP');
  }

  thaw() {
    process.kill(this.#server.pid, 'SIGCONT');
    this.answers = true;
  }

  dispose() {
    this.answers = false;
    if (this.#client.isOpen) this.#client.destroy();
    return this.#server.dispose();
  }
}

/** Redis otherwise waits 5 s for further replicas before it sends its data to one. */
export const PROMPT_REPLICATION = ['--repl-diskless-sync-delay', 0];

/**
 * `until`, at the pace of an election.
 * @template T
 * @param {() => Promise<T>} check
 * @param {string | (() => string)} description
 */
export function untilSettled(check, description) {
  return until(check, description, { timeout: 60_000, interval: 50 });
}

/**
 * @param {TopologyNode[]} nodes
 * @param {(node: TopologyNode) => Promise<unknown>} check
 * @returns {Promise<boolean>} Whether it holds for each node that is neither killed nor frozen.
 */
export async function holdsForAll(nodes, check) {
  return (await Promise.all(nodes.filter((node) => node.answers).map(check))).every(Boolean);
}

/**
 * Runs `build`, and ends the nodes that it has started if it fails.
 * @template T
 * @param {(start: (options: NodeOptions) => Promise<TopologyNode>) => Promise<T>} build
 */
export async function buildTopology(build) {
  /** @type {Promise<TopologyNode>[]} */
  const started = [];
  try {
    return await build((options) => {
      const node = TopologyNode.start(options);
      started.push(node);
      return node;
    });
  } catch (error) {
    await Promise.allSettled(started.map(async (node) => (await node).dispose()));
    throw error;
  }
}

/**
 * @template T
 * @param {number} count
 * @param {(index: number) => Promise<T>} create
 */
export function several(count, create) {
  return Promise.all(Array.from({ length: count }, (_, index) => create(index)));
}

/**
 * @param {string} scheme
 * @param {TopologyNode[]} nodes
 * @param {NodeOptions} options
 */
export function urlOf(scheme, nodes, { authority, password }) {
  const login = password ? `:${encodeURIComponent(password)}@` : '';
  return `redis${authority ? 's' : ''}+${scheme}://${login}${nodes.map((node) => node.address).join(',')}`;
}
