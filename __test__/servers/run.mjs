// `npm run test:servers`: this folder's tests, and short runs on the oldest server and on a Cluster.
// `npm run test:matrix [-- redis-6.2]`: the contract, channel, group, schedule, delay and fault tests on every server, or on those named.
import { parseArgs } from 'node:util';
import { fail } from '../../scripts/run.mjs';
import { runTestFiles, testFiles } from '../../scripts/test-files.mjs';
import { fetchServer, NEWEST, OLDEST, SERVERS } from './versions.mjs';

const MATRIX = ['faults', 'delay', 'channel', 'groups', 'schedules', 'contract'];

const SHORT_RACES = [
  'channel/cancel',
  'channel/result',
  'channel/one-message',
  'channel/shared-reads',
  'groups/order',
];
/** These start a Cluster when TEST_CLUSTER is set. */
const RACES = [
  ...SHORT_RACES,
  'channel/status',
  'channel/settings',
  'groups/limits',
  'groups/features',
  'groups/faults',
  'groups/bad-input',
  'schedules',
];

/** Every script, and the cases in which old servers answer differently: trimmed entries, lost groups, claims. */
const SHORT_RUN = [
  'servers/every-script',
  'faults/recovery',
  'faults/poison',
  'faults/lost-group',
  'faults/foreign-entry',
  'faults/backlog',
  'faults/order',
  'delay',
  'groups/model',
  'schedules/skipping',
  ...SHORT_RACES,
  'contract/dead-letters',
  'contract/overflow',
  'contract/wire-format',
];

const { values, positionals } = parseArgs({
  options: { matrix: { type: 'boolean' } },
  allowPositionals: true,
});
if (positionals.length > 0 && !values.matrix) fail('To choose servers, use `npm run test:matrix`.');
const unknown = positionals.find((server) => !SERVERS.includes(server));
if (unknown) fail(`There is no server ${JSON.stringify(unknown)}. The servers are ${SERVERS.join(', ')}.`);

const plan = values.matrix
  ? (positionals.length > 0 ? positionals : SERVERS).flatMap((server) => [
      { server, names: MATRIX },
      { server, names: RACES, onCluster: true },
    ])
  : [
      { server: NEWEST, names: ['servers'] },
      { server: NEWEST, names: SHORT_RACES, onCluster: true },
      { server: OLDEST, names: SHORT_RUN },
    ];
// All are fetched first, so that a missing tool shows before minutes of tests.
for (const { server } of plan) fetchServer(server);

const summary = [];
for (const { server, names, onCluster } of plan) {
  const title = onCluster ? `${server} as a Cluster` : server;
  console.log(`\n== ${title}`);
  Object.assign(process.env, { REDIS_SERVER: fetchServer(server), TEST_CLUSTER: onCluster ? '1' : '' });
  const passed = await runTestFiles(names.flatMap(testFiles));
  if (!passed) process.exitCode = 1;
  summary.push(`${passed ? 'ok    ' : 'FAILED'} ${title}`);
}
console.log(`\n${summary.join('\n')}`);
