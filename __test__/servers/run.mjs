// `npm run test:servers [-- --ci]`: the contract, delay and fault tests on each server, then this folder's tests.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { root } from '../../scripts/paths.mjs';
import { findRedisServer } from '../../scripts/redis.mjs';
import { run, runSteps } from '../../scripts/run.mjs';
import { fetchServer, nameOf, NEWEST, OLDEST, SERVERS } from './versions.mjs';

const SUITES = ['contract', 'delay', 'faults'];

/**
 * Fetches the server at once, so that a missing tool shows before minutes of tests.
 * @param {string} title
 * @param {string} server
 * @param {string[]} args For Node.
 * @returns {[string, () => boolean]}
 */
function step(title, server, args) {
  const env = { ...process.env, REDIS_SERVER: fetchServer(server) };
  return [`${title} on ${server}`, () => run(process.execPath, args, { env })];
}

/** The oldest and the newest, less the one that `npm test` runs on. */
async function serversForCi() {
  const covered = nameOf(await findRedisServer());
  return [OLDEST, NEWEST].filter((server) => server !== covered);
}

const { values } = parseArgs({ options: { ci: { type: 'boolean' } } });
const servers = values.ci ? await serversForCi() : SERVERS;
const folder = join(root, '__test__', 'servers');
const ownTests = readdirSync(folder)
  .filter((file) => file.endsWith('.test.mjs'))
  .map((file) => join(folder, file));

runSteps([
  ...servers.map((server) => step(SUITES.join(', '), server, ['scripts/test.mjs', ...SUITES])),
  step('URLs, TLS, ACL, Sentinel, Cluster', NEWEST, [
    '--test',
    '--test-reporter=spec',
    '--test-concurrency=2',
    ...ownTests,
  ]),
]);
