import { isExplained, repeatsAmong, ROUNDING_MS, stallsAmong } from './explain.mjs';
import { judgeFlows } from './flow-verdict.mjs';
import { groupBy } from './group-by.mjs';
import { GIVEN_BACK } from './ledger.mjs';
import { ISOLATED_CHANNEL } from './plan.mjs';
import { judgeBatches, judgeRules } from './rules.mjs';

/** What is wrong with the moment at which a run began, if anything. */
function timingProblem(run, runs, { delay = 0, backoff }) {
  if (run.startedAt + ROUNDING_MS < run.publishedAt + delay) return 'ran before its delay was over';
  if (run.retried === 0) return undefined;
  const failures = runs.filter(
    ({ retried, succeeded }) => retried === run.retried - 1 && succeeded === false,
  );
  if (failures.length === 0) return 'was retried without a failure';
  const dueAt = Math.min(...failures.map(({ endedAt }) => endedAt)) + (backoff?.delay ?? 0);
  return run.startedAt + ROUNDING_MS < dueAt ? 'was retried before its backoff was over' : undefined;
}

/** A batch that throws can spend the retries of a message that is not planned to fail. */
function deathProblem(deaths, { failures, options: { maxRetries = 0 } }, runs = []) {
  if (deaths.length > 1) return 'became a dead letter twice';
  const isSpent =
    failures === Infinity ||
    runs.some(({ byThrow, succeeded, retried }) => byThrow && succeeded === false && retried === maxRetries);
  const deserved = deaths.every(({ reason }) => reason === 'crashed' || (reason === 'failed' && isSpent));
  return deserved ? undefined : `became a dead letter as ${deaths[0].reason}`;
}

/** The first place at which the lone worker did not run what was published next. */
function orderProblems(published, ran) {
  const at = [...published, undefined].findIndex((messageId, index) => ran[index] !== messageId);
  if (at === -1) return [];
  const evidence = { published: published.slice(at, at + 3), ran: ran.slice(at, at + 3) };
  return [{ subject: `ordered message ${at}`, problem: 'ran out of order', evidence }];
}

const countProblems = (changes) =>
  changes
    .filter(({ expected, reported }) => reported !== expected)
    .map(({ name, ...evidence }) => ({ subject: name, problem: 'reported a wrong count', evidence }));

/**
 * Sets the ledger against the dead letters and the faults. The counts are of messages whose publish was
 * confirmed; one that was in flight when its producer was killed may run or not, but is checked like any other.
 */
export function judge({ planOf, flowPlanOf, limits, ...facts }) {
  const { confirmations, runs, orderedRuns, orphans, beats, deadLetters, keysLeft } = facts;
  const stalls = stallsAmong(beats, facts.faults);
  const faults = [...facts.faults, ...stalls];
  const byNumber = (items) => groupBy(items, ({ number }) => number);
  const [confirmed, ran, died] = [confirmations, runs, deadLetters].map(byNumber);
  const counts = { published: confirmed.size, done: 0, dead: 0, lost: 0, repeated: 0, unexplained: 0 };
  const problems = [
    ...orderProblems(
      faults.flatMap(({ ordered = [] }) => ordered),
      orderedRuns,
    ),
    ...countProblems(faults.flatMap(({ changes = [] }) => changes)),
    ...keysLeft.map((key) => ({ subject: `key ${key}`, problem: 'was left behind' })),
    ...orphans.map((actor) => ({ subject: `a child of ${actor}`, problem: 'outlived its parent' })),
  ];
  const report = (number, problem, evidence) =>
    problem && problems.push({ subject: `message ${number}`, problem, evidence });

  for (const [number, answers] of confirmed) {
    const fate = died.has(number) ? 'dead' : ran.get(number)?.some((run) => run.succeeded) ? 'done' : 'lost';
    counts[fate] += 1;
    if (fate === 'lost') report(number, 'is lost', ran.get(number));
    if (answers.filter(({ duplicate }) => !duplicate).length > 1) report(number, 'got past its dedupe key');
  }
  for (const [number, deaths] of died)
    report(number, deathProblem(deaths, planOf(number), ran.get(number)), ran.get(number));
  const kinds = { grouped: 0, isolated: 0, exited: 0, spun: 0 };
  for (const [number, own] of ran) {
    const { channel, options, ending } = planOf(number);
    const hasCrashed = died.get(number)?.[0].reason === 'crashed';
    for (const run of own) {
      const isVoid = hasCrashed || run.endedAt === undefined;
      Object.assign(run, { channel, group: options.group, isDelayed: options.delay > 0, isVoid });
    }
    if (options.group !== undefined && confirmed.has(number)) kinds.grouped += 1;
    if (channel === ISOLATED_CHANNEL) kinds.isolated += 1;
    if (ending) kinds[ending === 'exit' ? 'exited' : 'spun'] += 1;
    for (const run of own) report(number, timingProblem(run, own, options), own);
    for (const [run, again] of repeatsAmong(own)) {
      run.isVoid = isExplained(run, again, faults, beats);
      if (run.succeeded === GIVEN_BACK) continue;
      counts.repeated += 1;
      if (run.isVoid) continue;
      counts.unexplained += 1;
      report(number, 'was repeated, and no fault explains it', own);
    }
  }
  Object.assign(counts, { ordered: orderedRuns.length, stalls: stalls.length, keys: keysLeft.length });
  if (flowPlanOf) {
    const flows = judgeFlows({ ...facts, faults, planOf: flowPlanOf });
    Object.assign(counts, flows.counts);
    for (const problem of flows.problems) problems.push(problem);
  }
  const batches = judgeBatches(runs);
  const rules = judgeRules(runs, faults, limits);
  return {
    counts: { ...counts, ...kinds, ...batches.counts, ...rules.counts },
    peaks: rules.peaks,
    problems: [...problems, ...batches.problems, ...rules.problems],
  };
}
