import {
  buildTopology,
  holdsForAll,
  NEVER,
  PROMPT_REPLICATION,
  several,
  untilSettled,
  urlOf,
} from './topology-node.mjs';

/** @typedef {import('./topology-node.mjs').TopologyNode} TopologyNode */

/**
 * @typedef {object} ClusterOptions
 * @property {number} [shards] 3 by default, the fewest that can elect a primary.
 * @property {number | number[]} [replicas] For every primary, or for each; 0 by default.
 * @property {number} [failureTimeout] Silence after which a primary counts as down. By default 2,000 ms with replicas, and `NEVER` without.
 */

const SLOTS = 16_384;
const SHORT_FAILURE_TIMEOUT_MS = 2000;
const MIGRATE_TIMEOUT_MS = 30_000;
/** Redis gives a planned failover up after 5 s without the votes, and does not try again. */
const FAILOVER_ATTEMPT_MS = 6000;

class ClusterTopology {
  #password;

  /**
   * @param {string} url
   * @param {TopologyNode[][]} shards The nodes of each shard, its first primary first.
   * @param {string} [password]
   */
  constructor(url, shards, password) {
    this.url = url;
    this.shards = shards;
    this.nodes = shards.flat();
    this.#password = password;
  }

  /**
   * @param {string} key
   * @returns {Promise<number>}
   */
  slotOf(key) {
    return this.#liveNodes()[0].call('CLUSTER', 'KEYSLOT', key);
  }

  /**
   * Waits for a primary that serves the channel: after a kill or a freeze, the new one.
   * @param {string} channel
   */
  primary(channel) {
    return untilSettled(async () => {
      const nodes = this.#liveNodes();
      // Any other node answers with a redirect or with CLUSTERDOWN.
      const replies = await Promise.all(nodes.map((node) => node.ask('EXISTS', channel)));
      return nodes.find((_, index) => replies[index] !== undefined);
    }, `a primary serves ${channel}`);
  }

  /** Waits until the next failover can succeed: each shard has one primary, and every live node knows all roles. */
  settled() {
    /** @type {string[]} */
    let views = [];
    const isSettled = async () => {
      views = await Promise.all(this.#liveNodes().map((node) => node.ask('CLUSTER', 'NODES').then(String)));
      /** @type {string[]} */
      const roles = [];
      for (const shard of this.shards) {
        const primary = await primaryAmong(shard);
        const replicas = shard.filter((node) => node !== primary && node.answers);
        if (!primary) return false;
        await unchain(primary, replicas);
        if (!(await holdsForAll(replicas, (node) => node.follows(primary)))) return false;
        roles.push(roleLine(primary, 'master'), ...replicas.map((node) => roleLine(node, 'slave')));
      }
      return (
        views.every((view) => roles.every((line) => new RegExp(line).test(view))) &&
        new Set(views.map(slotOwners)).size === 1 &&
        holdsForAll(this.nodes, async (node) => /cluster_state:ok/.test(await node.ask('CLUSTER', 'INFO')))
      );
    };
    return untilSettled(
      isSettled,
      () => `every node of the cluster knows the roles and slots of the others:\n${views.join('\n')}`,
    );
  }

  /**
   * Hands over to a replica while the primary lives, as an operator does. Resolves with the new primary.
   * @param {string} channel
   */
  async switchOver(channel) {
    const old = await this.primary(channel);
    const shard = this.shards.find((nodes) => nodes.includes(old));
    const heir = shard?.find((node) => node !== old && node.answers);
    if (!heir) throw new Error(`the primary of ${channel} has no replica`);
    let askedAt = -Infinity;
    await untilSettled(async () => {
      if (await heir.isPrimary()) return true;
      if (performance.now() - askedAt < FAILOVER_ATTEMPT_MS) return false;
      askedAt = performance.now();
      await heir.ask('CLUSTER', 'FAILOVER');
      return false;
    }, 'a replica is promoted');
    return heir;
  }

  /**
   * Moves the channel's slot to the next shard, key by key, as `redis-cli --cluster reshard` does.
   * @param {string} channel
   * @param {{ afterStep?: (keysMoved: number) => unknown }} [options] Awaited while the slot is on both nodes.
   * @returns {Promise<TopologyNode>} The slot's new primary.
   */
  async migrateSlot(channel, { afterStep } = {}) {
    const slot = await this.slotOf(channel);
    const source = await this.primary(channel);
    const next = (this.shards.findIndex((nodes) => nodes.includes(source)) + 1) % this.shards.length;
    const target = await untilSettled(() => primaryAmong(this.shards[next]), 'the next shard has a primary');
    const [sourceId, targetId] = await Promise.all(
      [source, target].map((node) => node.call('CLUSTER', 'MYID')),
    );
    const auth = this.#password ? ['AUTH', this.#password] : [];

    await target.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', sourceId);
    await source.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', targetId);
    for (let keysMoved = 0; ; keysMoved++) {
      await afterStep?.(keysMoved);
      const [key] = await source.call('CLUSTER', 'GETKEYSINSLOT', slot, 1);
      if (key === undefined) break;
      await source.call('MIGRATE', '127.0.0.1', target.port, '', 0, MIGRATE_TIMEOUT_MS, ...auth, 'KEYS', key);
    }
    for (const node of [target, source]) await node.call('CLUSTER', 'SETSLOT', slot, 'NODE', targetId);
    return target;
  }

  async dispose() {
    await Promise.all(this.nodes.map((node) => node.dispose()));
  }

  #liveNodes() {
    return this.nodes.filter((node) => node.answers);
  }
}

/** @param {TopologyNode[]} shard */
async function primaryAmong(shard) {
  const isPrimary = await Promise.all(shard.map((node) => node.isPrimary()));
  return shard.find((_, index) => isPrimary[index]);
}

/**
 * After a planned failover, Redis can leave a replica behind the old primary for good. This mends it as an operator does.
 * @param {TopologyNode} primary
 * @param {TopologyNode[]} replicas
 */
async function unchain(primary, replicas) {
  for (const node of replicas) {
    const [, , port] = (await node.ask('ROLE')) ?? [];
    if (await replicas.find((other) => other.port === port)?.follows(primary)) {
      await node.ask('CLUSTER', 'REPLICATE', await primary.call('CLUSTER', 'MYID'));
    }
  }
}

/**
 * The pattern of a healthy node's line in `CLUSTER NODES`. Its bus port names it with and without TLS.
 * @param {TopologyNode} node
 * @param {'master' | 'slave'} role
 */
function roleLine(node, role) {
  return `@${node.port + 10_000}\\S* (myself,)?${role} `;
}

/**
 * Who owns which slots, and since which epoch: a replica that is behind on this wins no election.
 * @param {string} view The text of `CLUSTER NODES`.
 */
function slotOwners(view) {
  const owners = view
    .split('\n')
    .map((line) => line.split(' '))
    .filter((fields) => fields.length > 8);
  return owners
    .map(([id, , , , , , epoch, , ...slots]) => `${id} ${epoch} ${slots}`)
    .toSorted()
    .join('\n');
}

/** @param {ClusterOptions & import('./topology-node.mjs').NodeOptions} [options] */
export function startCluster({
  shards = 3,
  replicas = 0,
  failureTimeout = replicas ? SHORT_FAILURE_TIMEOUT_MS : NEVER,
  ...nodeOptions
} = {}) {
  const settings = Object.entries({
    'cluster-enabled': 'yes',
    // Nodes gossip twice in this time, so they meet sooner with a short one.
    'cluster-node-timeout': Math.min(failureTimeout, SHORT_FAILURE_TIMEOUT_MS),
    // Any replica may stand for election, and none moves to another shard.
    'cluster-slave-validity-factor': 0,
    'cluster-migration-barrier': 1000,
  }).flatMap(([name, value]) => [`--${name}`, value]);
  const args = [...settings, ...PROMPT_REPLICATION, ...(nodeOptions.args ?? [])];

  return buildTopology(async (start) => {
    const sizeOf = (/** @type {number} */ shard) =>
      1 + (Array.isArray(replicas) ? replicas[shard] : replicas);
    const groups = await several(shards, (shard) =>
      several(sizeOf(shard), () => start({ ...nodeOptions, args })),
    );
    const nodes = groups.flat();
    for (const [index, [primary]] of groups.entries()) {
      const [first, end] = [index, index + 1].map((bound) => Math.floor((bound * SLOTS) / shards));
      await primary.call('CLUSTER', 'ADDSLOTS', ...Array.from({ length: end - first }, (_, n) => first + n));
    }
    for (const [index, node] of nodes.entries()) await node.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    for (const node of nodes.slice(1)) await node.call('CLUSTER', 'MEET', '127.0.0.1', nodes[0].port);
    for (const [primary, ...followers] of groups) {
      const id = await primary.call('CLUSTER', 'MYID');
      for (const node of followers) {
        await untilSettled(() => node.ask('CLUSTER', 'REPLICATE', id), 'a replica has met its primary');
      }
    }

    const seeds = groups.map(([primary]) => primary);
    const topology = new ClusterTopology(urlOf('cluster', seeds, nodeOptions), groups, nodeOptions.password);
    await topology.settled();
    for (const node of nodes) await node.call('CONFIG', 'SET', 'cluster-node-timeout', failureTimeout);
    await topology.settled();
    return topology;
  });
}
