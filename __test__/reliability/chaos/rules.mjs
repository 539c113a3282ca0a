// The verdict on groups, limits and batches. Runs are compared by `from` and `to`, which are finer than a millisecond.
// A run is `isVoid` when its lease was lost: it may then start late and overlap others, but never start early.
import { touchesFailover } from './explain.mjs';
import { groupBy } from './group-by.mjs';
import { BATCHES, LIMITED_CHANNEL } from './plan.mjs';

const THAW_MS = 50;
/** From this delivery on, a message has been recovered more than once. */
const SUSPECT_DELIVERIES = 3;

const byStart = (a, b) => a.from - b.from;

/** A messageId is the message's place in its group. */
function inStoredOrder(runs) {
  const keyed = runs.map((run) => [...run.messageId.split('-').map(Number), run]);
  return keyed.sort((a, b) => a[0] - b[0] || a[1] - b[1]).map(([, , run]) => run);
}

/** Pairs of a run, and a run of an earlier message that had not ended when it began and is not ahead of it in its batch. */
function overtakings(runs) {
  const pairs = [];
  const later = (one, other) => (!other || other.isVoid || other.to < one?.to ? one : other);
  /** Of each message so far, the run that ended last. */
  const ends = [];
  /** Of each call, its last run so far, and where the messages behind that begin in `ends`. */
  const calls = new Map();
  let last;
  for (const own of groupBy(runs, ({ number }) => number).values()) {
    for (const run of own) {
      const ahead = calls.get(run.call);
      const rival = ahead ? ends.slice(ahead.next).reduce(later, undefined) : last;
      if (run.from < rival?.to) pairs.push([run, rival]);
      else if (run.from < ahead?.run.from) pairs.push([run, ahead.run]);
      if (run.call) calls.set(run.call, { run, next: ends.length + 1 });
    }
    ends.push(own.reduce(later, undefined));
    last = later(last, ends.at(-1));
  }
  return pairs;
}

/** The stored order is the queue's own word, so each producer's order of calls is checked as well. */
function orderBreaks(runs) {
  // A delayed message joins its group when it is due.
  const undelayed = runs.filter(({ isDelayed }) => !isDelayed);
  const byProducer = groupBy(undelayed, ({ producer }) => producer).values();
  const called = [...byProducer].map((own) => own.toSorted((a, b) => a.number - b.number));
  const pairs = [inStoredOrder(undelayed), ...called].flatMap(overtakings);
  return [...new Map(pairs)];
}

/** A group's items in one call count as one run, which is void if any of them is. */
const asCalls = (runs) =>
  [...groupBy(runs, (run) => run.call ?? run).values()].map(
    (own) => own.find(({ isVoid }) => isVoid) ?? own[0],
  );

/** For each run, all that were running once it had begun, itself first. */
function* crowds(runs) {
  let running = [];
  for (const run of runs.filter(({ isVoid }) => !isVoid).sort(byStart)) {
    running = [run, ...running.filter(({ to }) => to > run.from)];
    yield running;
  }
}

/** For each run, the starts in the `per` milliseconds that end with its own. */
function* windows(runs, per) {
  const sorted = runs.toSorted(byStart);
  let first = 0;
  for (const [index, run] of sorted.entries()) {
    while (sorted[first].from <= run.from - per) first++;
    yield { starts: index - first + 1, startedAt: sorted[first].startedAt, endedAt: run.startedAt };
  }
}

/** A process may be frozen just after it has found a start to be in time. That handler then begins at the thaw. */
function beganAtThaw({ actor, startedAt }, faults) {
  const isItsFreeze = (fault) => fault.kind === 'freeze' && fault.actor === actor;
  return faults.some((fault) => isItsFreeze(fault) && Math.abs(startedAt - fault.endedAt) <= THAW_MS);
}

/** What is wrong with the items that a call was given together, if anything. No fault excuses it. */
function batchProblem(items, { size, by }) {
  if (items.length > size) return 'went over its size';
  if (by && items.some(({ group }) => group !== items[0].group)) return 'mixed groups';
  if (items.length > 1 && items.some(({ deliveries }) => deliveries >= SUSPECT_DELIVERIES))
    return 'had a suspect among others';
}

/** `largest` is the most messages of one group in a call. */
export function judgeBatches(runs) {
  const calls = groupBy(
    runs.filter(({ call }) => call),
    ({ call }) => call,
  );
  const counts = { batches: calls.size, largest: 0 };
  const problems = [];
  for (const [call, items] of calls) {
    const problem = batchProblem(items, BATCHES[items[0].channel]);
    if (problem) problems.push({ subject: `batch ${call}`, problem, evidence: items });
    for (const [group, { length }] of groupBy(items, (item) => item.group))
      if (group !== undefined) counts.largest = Math.max(counts.largest, length);
  }
  return { counts, problems };
}

/** A failover can lose the last writes, and with them an admission or the end of a message. */
export function judgeRules(runs, faults, limits) {
  const counts = { misordered: 0, overlapped: 0, excessive: 0 };
  const peaks = { running: 0, channel: 0, group: 0 };
  const problems = [];
  const failovers = faults.filter(({ effect }) => effect === 'failover');
  const isExcused = (run) => touchesFailover(run, failovers);
  function report(count, subject, problem, evidence) {
    counts[count] += 1;
    problems.push({ subject, problem, evidence });
  }

  function checkRate(kind, subject, own, { max, per, burst = 1 }) {
    const timely = own.filter((run) => !beganAtThaw(run, faults));
    for (const window of windows(timely, per)) {
      if (isExcused(window)) continue;
      peaks[kind] = Math.max(peaks[kind], window.starts);
      if (window.starts > max + burst) report('excessive', subject, 'went over its rate', window);
    }
  }

  for (const [channel, ofChannel] of groupBy(runs, (run) => run.channel)) {
    const isLimited = limits && channel === LIMITED_CHANNEL;
    for (const [group, own] of groupBy(ofChannel, (run) => run.group)) {
      if (group === undefined) continue;
      const subject = `group ${group} of channel ${channel}`;
      for (const pair of orderBreaks(own)) {
        if (!isExcused(pair[0])) report('misordered', subject, 'ran out of order', pair);
      }
      for (const crowd of crowds(asCalls(own))) {
        if (crowd.length > 1 && !crowd.some(isExcused))
          report('overlapped', subject, 'ran two at once', crowd);
      }
      if (isLimited) checkRate('group', subject, own, limits.groups.rate);
    }
    if (!isLimited) continue;
    checkRate('channel', `channel ${channel}`, ofChannel, limits.rate);
    for (const crowd of crowds(ofChannel)) {
      if (crowd.some(isExcused)) continue;
      peaks.running = Math.max(peaks.running, crowd.length);
      if (crowd.length > limits.concurrency)
        report('excessive', `channel ${channel}`, 'went over its concurrency', crowd[0]);
    }
  }
  return { counts, peaks, problems };
}
