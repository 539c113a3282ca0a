// Sentinel and Cluster on loopback. Both have `url`, `nodes`, `primary(channel)`, `switchOver(channel)`,
// `settled()` and `dispose()`. A node has `call`, `kill`, `restart`, `freeze` and `thaw`.
export { startCluster } from './topology-cluster.mjs';
export { NEVER } from './topology-node.mjs';
export { MASTER_NAME, startSentinel } from './topology-sentinel.mjs';
