import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  buildTopology,
  holdsForAll,
  PROMPT_REPLICATION,
  several,
  untilSettled,
  urlOf,
} from './topology-node.mjs';

/** @typedef {import('./topology-node.mjs').TopologyNode} TopologyNode */

/**
 * @typedef {object} SentinelOptions
 * @property {number} [replicas] 2 by default.
 * @property {number} [sentinels] 3 by default.
 * @property {string} [sentinelPassword] The Sentinels' own; `password` is that of the data nodes.
 * @property {number} [failureTimeout] Silence after which a primary counts as down; 1,500 ms by default.
 */

export const MASTER_NAME = 'queue';

class SentinelTopology {
  #dir;

  /**
   * @param {string} url
   * @param {TopologyNode[]} nodes The data nodes, the first primary first.
   * @param {TopologyNode[]} sentinels
   * @param {string} dir
   */
  constructor(url, nodes, sentinels, dir) {
    this.url = url;
    this.nodes = nodes;
    this.sentinels = sentinels;
    this.#dir = dir;
  }

  /**
   * Waits for a primary that answers and that a Sentinel names: after a kill or a freeze, the new one.
   * @param {string} [_channel] Cluster needs it.
   */
  primary(_channel) {
    return untilSettled(async () => {
      for (const sentinel of this.sentinels) {
        const [, port] = (await sentinel.ask('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', MASTER_NAME)) ?? [];
        const named = this.nodes.find((node) => node.port === Number(port));
        if (await named?.isPrimary()) return named;
      }
      return undefined;
    }, 'the Sentinels name a primary that answers');
  }

  /** Waits until the next failover can succeed: each live node follows the primary, and each Sentinel knows. */
  settled() {
    return untilSettled(async () => {
      const primary = await this.primary();
      const replicas = this.nodes.filter((node) => node !== primary && node.answers);
      return (
        (await holdsForAll(replicas, (node) => node.follows(primary))) &&
        (await holdsForAll(this.sentinels, (sentinel) => this.#knowsAll(sentinel, primary, replicas)))
      );
    }, 'every replica follows the primary, and every Sentinel knows the others');
  }

  /** Hands over to a replica while the primary lives, as an operator does. Resolves with the new primary. */
  async switchOver() {
    const old = await this.primary();
    await untilSettled(() => this.sentinels[0].ask('SENTINEL', 'FAILOVER', MASTER_NAME), 'a failover begins');
    return untilSettled(async () => {
      const primary = await this.primary();
      return primary !== old && primary;
    }, 'a replica is promoted');
  }

  async dispose() {
    await Promise.all([...this.sentinels, ...this.nodes].map((node) => node.dispose()));
    rmSync(this.#dir, { recursive: true, force: true });
  }

  /**
   * @param {TopologyNode} sentinel
   * @param {TopologyNode} primary
   * @param {TopologyNode[]} replicas
   */
  async #knowsAll(sentinel, primary, replicas) {
    /** @type {(fields: string[], name: string) => string} */
    const field = (fields, name) => fields[fields.indexOf(name) + 1];
    const master = (await sentinel.ask('SENTINEL', 'MASTER', MASTER_NAME)) ?? [];
    /** @type {string[][]} */
    const known = (await sentinel.ask('SENTINEL', 'SLAVES', MASTER_NAME)) ?? [];
    const healthy = known.filter((fields) => field(fields, 'flags') === 'slave' && field(fields, 'runid'));
    return (
      Number(field(master, 'port')) === primary.port &&
      field(master, 'flags') === 'master' &&
      Number(field(master, 'num-other-sentinels')) === this.sentinels.length - 1 &&
      replicas.every((node) => healthy.some((fields) => Number(field(fields, 'port')) === node.port))
    );
  }
}

/**
 * A primary, its replicas and their Sentinels.
 * @param {SentinelOptions & import('./topology-node.mjs').NodeOptions} [options]
 */
export function startSentinel(options = {}) {
  const { replicas = 2, sentinels = 3, sentinelPassword, failureTimeout = 1500, ...nodeOptions } = options;
  const { binary, authority, password } = nodeOptions;
  const args = [...PROMPT_REPLICATION, ...(nodeOptions.args ?? [])];

  return buildTopology(async (start) => {
    const nodes = await several(1 + replicas, () => start({ ...nodeOptions, args }));
    const [primary, ...followers] = nodes;
    await Promise.all(followers.map((node) => node.call('REPLICAOF', '127.0.0.1', primary.port)));
    // A Sentinel looks for replicas when it starts, and then only every 10 s.
    await untilSettled(
      () => holdsForAll(followers, (node) => node.follows(primary)),
      'the replicas are in step',
    );

    const config = [
      `sentinel monitor ${MASTER_NAME} 127.0.0.1 ${primary.port} ${Math.floor(sentinels / 2) + 1}`,
      `sentinel down-after-milliseconds ${MASTER_NAME} ${failureTimeout}`,
      `sentinel failover-timeout ${MASTER_NAME} ${Math.max(3000, failureTimeout)}`,
      `sentinel parallel-syncs ${MASTER_NAME} ${Math.max(replicas, 1)}`,
      ...(password ? [`sentinel auth-pass ${MASTER_NAME} ${JSON.stringify(password)}`] : []),
    ];
    const dir = mkdtempSync(join(tmpdir(), 'queue-sentinel-'));
    const watchers = await several(sentinels, (index) => {
      const configFile = join(dir, `sentinel-${index}.conf`);
      writeFileSync(configFile, `${config.join('\n')}\n`);
      return start({ binary, authority, configFile, password: sentinelPassword, args: ['--sentinel'] });
    });

    const query = sentinelPassword ? `?sentinelPassword=${encodeURIComponent(sentinelPassword)}` : '';
    const url = `${urlOf('sentinel', watchers, nodeOptions)}/${MASTER_NAME}${query}`;
    const topology = new SentinelTopology(url, nodes, watchers, dir);
    await topology.settled();
    return topology;
  });
}
