// `npm run chaos`: producers and workers under random faults, judged by a ledger outside Redis.
import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { FAULTS } from './faults.mjs';
import { flowPlanOf } from './flow-plan.mjs';
import { groupBy } from './group-by.mjs';
import { readLedger } from './ledger.mjs';
import { limitsOf, planOf } from './plan.mjs';
import { runStorm } from './storm.mjs';
import { judge } from './verdict.mjs';

/** Of each kind. */
const PROBLEMS_SHOWN = 5;
const USAGE = `Usage: npm run chaos -- [options]
  --seed N       decides the faults and each message's behaviour; random by default
  --messages N   at least this many, and bursts for batch and isolated handlers beside them; 100000 by default
  --faults N     20 by default
  --groups N     the channels have this many groups each, with limits and priorities; none by default
  --flows N      at least this many sagas and nested maps run beside the messages; none by default
  --topology T   ${Object.keys(FAULTS).join(', ')}; standalone by default
  --kinds A,B    only these kinds of fault
  --volatile     a standalone Redis that keeps nothing on disk: the run must then fail`;

function readSettings() {
  const text = (fallback) => ({ type: 'string', default: String(fallback) });
  const { values } = parseArgs({
    options: {
      seed: text(randomInt(1e9)),
      messages: text(100_000),
      faults: text(20),
      groups: text(0),
      flows: text(0),
      topology: text('standalone'),
      kinds: { type: 'string' },
      volatile: { type: 'boolean' },
    },
  });
  for (const name of ['seed', 'messages', 'faults', 'groups', 'flows']) {
    if (!/^\d{1,9}$/.test(values[name])) throw new Error(`--${name} must be a whole number below 1000000000`);
    values[name] = Number(values[name]);
  }
  if (!Object.hasOwn(FAULTS, values.topology)) throw new Error(`there is no topology ${values.topology}`);
  if (values.volatile && values.topology !== 'standalone')
    throw new Error('--volatile is for standalone only');
  const known = Object.keys(FAULTS[values.topology]);
  // Steps wait for no replica, so it is they that a loss of writes puts to the test.
  const usual = known.filter((kind) => kind !== 'primary-loss' || values.flows > 0);
  const kinds = values.kinds?.split(',') ?? usual;
  if (!kinds.every((kind) => known.includes(kind))) throw new Error(`--kinds takes ${known.join(', ')}`);
  return { ...values, kinds };
}

function printFault({ kind, actor, channel, startedAt, endedAt, resumedAfterMs }) {
  const resumed =
    resumedAfterMs === undefined ? '' : `; channel ${channel} resumed after ${resumedAfterMs} ms`;
  console.log(`${startedAt}  ${kind} of ${actor ?? 'Redis'}, ${endedAt - startedAt} ms${resumed}`);
}

function printProblems(problems) {
  for (const [problem, own] of groupBy(problems, (each) => each.problem)) {
    for (const { subject, evidence } of own.slice(0, PROBLEMS_SHOWN))
      console.log(`${subject} ${problem}: ${JSON.stringify(evidence ?? [])}`);
    if (own.length > PROBLEMS_SHOWN) console.log(`${own.length - PROBLEMS_SHOWN} more: ${problem}`);
  }
}

function printResumeTimes(faults) {
  const timed = faults.filter(({ resumedAfterMs }) => resumedAfterMs !== undefined);
  for (const kind of new Set(timed.map((fault) => fault.kind))) {
    const times = timed.filter((fault) => fault.kind === kind).map(({ resumedAfterMs }) => resumedAfterMs);
    console.log(
      `${kind}: work resumed at most ${Math.max(...times)} ms after the new primary was ready (${times.length} times)`,
    );
  }
}

function printPeaks({ running, channel, group }, { concurrency, rate, groups }) {
  console.log(
    `The limited channel ran at most ${running} of ${concurrency} at once. Its fullest second had ${channel} of ${rate.max} starts, and that of a group ${group} of ${groups.rate.max}.`,
  );
}

let settings;
try {
  settings = readSettings();
} catch (error) {
  console.error(`${error.message}\n${USAGE}`);
  process.exit(2);
}

console.log(
  `seed ${settings.seed}, ${settings.topology}, ${settings.messages} messages, ${settings.faults} faults`,
);
const ledgerDir = mkdtempSync(join(tmpdir(), 'queue-chaos-'));
try {
  const limits = settings.groups > 0 ? limitsOf(settings) : undefined;
  const { faults, ...left } = await runStorm({ ...settings, limits }, ledgerDir, printFault);
  const ledger = await readLedger(ledgerDir);
  const { counts, peaks, problems } = judge({
    ...ledger,
    ...left,
    limits,
    faults,
    planOf: (n) => planOf(settings, n),
    flowPlanOf: settings.flows > 0 ? (id) => flowPlanOf(settings.seed, id) : undefined,
  });

  printProblems(problems);
  printResumeTimes(faults);
  if (limits) printPeaks(peaks, limits);
  for (const [name, count] of Object.entries({ faults: faults.length, ...counts })) {
    console.log(`${name.padEnd(12)}${count}`);
  }
  console.log(problems.length === 0 ? 'passed' : `FAILED, with ${problems.length} problems`);
  process.exitCode = problems.length === 0 ? 0 : 1;
} finally {
  rmSync(ledgerDir, { recursive: true });
}
