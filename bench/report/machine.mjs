import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { findRedisServer } from '../../scripts/redis.mjs';
import { ROOT } from '../harness/paths.mjs';
import { postgresVersion } from '../harness/postgres.mjs';

/** @param {string} folder */
const versionIn = (folder) => JSON.parse(readFileSync(join(ROOT, folder, 'package.json'), 'utf8')).version;

/** @type {Record<string, () => string>} */
const LIBRARIES = {
  bullmq: () =>
    `BullMQ ${versionIn('bench/node_modules/bullmq')} on ioredis ${versionIn('bench/node_modules/ioredis')}`,
  'bee-queue': () => `bee-queue ${versionIn('bench/node_modules/bee-queue')}`,
  groupmq: () => `GroupMQ ${versionIn('bench/node_modules/groupmq')}`,
  dbos: () => `DBOS ${versionIn('bench/node_modules/@dbos-inc/dbos-sdk')} on PostgreSQL ${postgresVersion()}`,
  original: () => `the original's algorithm on node-redis ${versionIn('node_modules/redis')}`,
  traces: () => `OpenTelemetry SDK ${versionIn('bench/node_modules/@opentelemetry/sdk-trace-base')}`,
};

/**
 * The hardware, and the versions of what the contenders ran on.
 *
 * @param {string[]} contenders
 */
export async function describeMachine(contenders) {
  const banner = execFileSync(await findRedisServer(), ['--version'], { encoding: 'utf8' });
  const versions = [
    `Node ${process.versions.node}`,
    `${banner.split(' ')[0]} ${/v=(\S+)/.exec(banner)?.[1]}`,
    `this package ${versionIn('.')}`,
    ...Object.entries(LIBRARIES).flatMap(([name, describe]) =>
      contenders.some((each) => each.startsWith(name)) ? describe() : [],
    ),
  ];
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${availableParallelism()} cores of ${cpus()[0].model.trim()}, ${memory}, ${type()}; ${versions.join(', ')}`;
}
