// The verdict on sagas and maps. A `message` is all the runs under one key. Its `works` are the calls of its steps'
// functions, and its `ends` those of their `await`s: from its first end on, a step counts as stored.
import { GRACE_MS, isExplained, repeatsAmong, ROUNDING_MS, touchesFailover } from './explain.mjs';
import { groupBy } from './group-by.mjs';

const byTime = (a, b) => a.at - b.at;
const byName = (items) => groupBy(items, ({ name }) => name);
const isDone = (outcome) => outcome !== undefined && outcome.code === undefined;

function messagesOf(runs, planOf) {
  const ordered = runs.toSorted((a, b) => a.startedAt - b.startedAt);
  return [...groupBy(ordered, ({ id, key }) => `${id} ${key}`).values()].map((own) => {
    const [{ id, key, parent, startedAt }] = own;
    const works = own.flatMap((run) => run.works).sort((a, b) => a.startedAt - b.startedAt);
    const ends = own.flatMap((run) => run.ends).sort(byTime);
    return { id, key, parent, startedAt, runs: own, works, ends, plan: planOf(id) };
  });
}

const hasFailed = ({ runs, plan }) =>
  runs.some(
    ({ left, retried }) => left?.code && (left.code === 'CANCELLED' || retried >= plan.options.maxRetries),
  );

/** A freeze can strike between the check of a lease and the call of a step's function, but of only one step. */
function isCaughtByFreeze({ actor, startedAt }, unspentFreezes) {
  const isAtEnd = (freeze) => freeze.actor === actor && Math.abs(startedAt - freeze.endedAt) <= GRACE_MS;
  return unspentFreezes.delete([...unspentFreezes].find(isAtEnd));
}

function* repeatProblems({ works, ends }, { faults, beats, counts, unspentFreezes }) {
  for (const [name, own] of byName(works)) {
    const storedAt = ends.find((end) => end.name === name)?.at;
    const before = own.filter(({ startedAt }) => !(startedAt > storedAt));
    for (const work of own.slice(before.length)) {
      counts.reruns += 1;
      // The work whose result was last seen as stored, since a step that is lost spends its own retries anew.
      const seenAt = ends.findLast((end) => end.name === name && end.at < work.startedAt).at;
      const lostBy = own.findLast(({ startedAt }) => startedAt <= seenAt);
      const isLost = lostBy && touchesFailover(lostBy, faults);
      if (!isLost && !isCaughtByFreeze(work, unspentFreezes)) yield 'ran a stored step again';
    }
    for (const [work, again] of repeatsAmong(before)) {
      counts.redone += 1;
      if (!isExplained(work, again, faults, beats)) yield 'repeated a step, and no fault explains it';
    }
  }
}

/** A failure may give way to a retry, but a result is for good. */
function* replayProblems(message, { mayHaveLost }) {
  for (const own of byName(message.ends).values()) {
    const first = own.find(isDone);
    const differs = (end) =>
      end.at > first.at && (end.code || JSON.stringify(end.value) !== JSON.stringify(first.value));
    if (first && own.some(differs) && !mayHaveLost(message, first.at)) yield 'got two results from one step';
  }
}

function* sagaProblems(message, { mayHaveLost, actsOn }) {
  const { id, works, ends, plan } = message;
  const [asked, shipped, refunded] = ['ask', 'ship', 'refund'].map((name) =>
    works.find((work) => work.name === name),
  );
  if (shipped && refunded && !mayHaveLost(message, Math.min(shipped.startedAt, refunded.startedAt)))
    yield 'was refunded and shipped';
  const isInTime = ({ answeredAt }) => answeredAt + ROUNDING_MS < asked.startedAt + plan.timeout;
  for (const { name, value, code, at } of ends) {
    if (!name.startsWith('approval') || mayHaveLost(message, at)) continue;
    if (code === undefined && name !== `approval-${value}`) yield 'got the wrong notification';
    if (code === 'TIMEOUT' && actsOn(id, 'notify').some(isInTime)) yield 'timed out after its notification';
  }
}

/** Sets what a `call`, a `map` or a `publish` gave against what the children did. */
function* childProblems(message, { mayHaveLost, actsOn, copiesOf }) {
  const { id, key, ends, plan } = message;
  const returned = (child, value) =>
    copiesOf(child, key).some(({ runs }) => runs.some(({ left }) => isDone(left) && left.value === value));
  for (const { name, value, code, at } of ends) {
    const children = name === 'map' ? plan.children : [`${id}.${name}`];
    const mayFail = (child) =>
      copiesOf(child, key).some(hasFailed) || actsOn(child, 'cancel').length > 0 || mayHaveLost(message, at);
    const isRight = (child, result) => {
      if (!plan.settled) return returned(child, result);
      return result.status === 'fulfilled' ? returned(child, result.value) : mayFail(child);
    };
    if (code === 'CHILD_FAILED' && (plan.settled || !children.some(mayFail)))
      yield 'failed though no child did';
    if (code !== undefined) continue;
    if (name === 'publish' && copiesOf(children[0], key).length === 0 && !mayFail(children[0]))
      yield 'published a child that never ran';
    if (name !== 'call' && name !== 'map') continue;
    const results = name === 'map' ? value : [value];
    if (results.length !== children.length || !children.every((child, n) => isRight(child, results[n])))
      yield 'got a wrong result from its children';
  }
}

function* errorProblems({ id, ends, plan }, { actsOn }) {
  const lineage = id.split('.').map((_, depth, way) => way.slice(0, depth + 1).join('.'));
  const isExpected = {
    CHILD_FAILED: true,
    TIMEOUT: plan.timeout !== undefined,
    CANCELLED: lineage.some((above) => actsOn(above, 'cancel').length > 0),
  };
  if (ends.some(({ code }) => code !== undefined && !isExpected[code])) yield 'got an error with no cause';
}

/** Only a parent's retry or replay may publish a child anew, and only one that was cancelled or purged. */
function* copyProblems(message, { mayHaveLost, actsOn, copiesOf, parentOf, counts }) {
  const { id, parent, startedAt } = message;
  const copies = copiesOf(id, parent);
  const earlier = copies[copies.indexOf(message) - 1];
  if (!earlier) return;
  counts.republished += 1;
  const isRemoval = (act) => act.at <= startedAt && !(act.answeredAt < earlier.startedAt);
  // A purge may have worked though its producer was killed, or Redis stopped, before the answer.
  const mayHaveWorked = ({ answeredAt, answer }) => !answeredAt || ['purged', 'unconfirmed'].includes(answer);
  const purges = actsOn(id, 'purge').filter(mayHaveWorked);
  const wasRemoved = [...purges, ...actsOn(id, 'cancel')].some(isRemoval);
  const wasRetried = parentOf(message)?.runs.some(
    ({ left }) => left?.code && left.at >= earlier.startedAt && left.at <= startedAt,
  );
  if (!(wasRemoved && wasRetried) && !mayHaveLost(earlier, startedAt)) yield 'was published twice';
}

const CHECKS = [repeatProblems, replayProblems, sagaProblems, childProblems, errorProblems, copyProblems];

/** Sagas that began before the one ahead of them in their group had stored its last step. */
function* intruders(messages, { mayHaveLost }) {
  const sagas = messages.filter(({ plan, ends }) => plan.kind === 'saga' && plan.options.group && ends[0]);
  for (const own of groupBy(sagas, ({ plan }) => `${plan.channel} ${plan.options.group}`).values()) {
    for (const [index, saga] of own.slice(1).entries()) {
      const lastStoredAt = Math.max(...[...byName(own[index].ends).values()].map(([{ at }]) => at));
      if (saga.startedAt < lastStoredAt && !mayHaveLost(own[index], saga.startedAt)) yield saga;
    }
  }
}

/** `stuck` is what was still parked when nothing moved any more, and `openReceipts` those of unclosed families. */
export function judgeFlows({ flows, flowRuns, acts, stuck, openReceipts, faults, beats, planOf }) {
  const messages = messagesOf(flowRuns, planOf);
  const byId = groupBy(messages, ({ id }) => id);
  const actsById = groupBy(acts, ({ id }) => id);
  const failovers = faults.filter(({ effect }) => effect === 'failover');
  const countOf = (name) => messages.filter(({ works }) => works.some((work) => work.name === name)).length;
  const answered = (...answers) => acts.filter(({ answer }) => answers.includes(answer)).length;
  const counts = {
    flows: flows.length,
    children: messages.filter(({ parent }) => parent).length,
    shipped: countOf('ship'),
    refunded: countOf('refund'),
    cancelled: answered('signalled', 'removed'),
    purged: answered('purged'),
    redone: 0,
    reruns: 0,
    republished: 0,
    stuck: stuck.length,
    receipts: openReceipts.length,
  };
  const facts = {
    faults,
    beats,
    counts,
    unspentFreezes: new Set(faults.filter(({ kind }) => kind === 'freeze')),
    mayHaveLost: ({ startedAt }, endedAt) => touchesFailover({ startedAt, endedAt }, failovers),
    actsOn: (id, act) => actsById.get(id)?.filter((each) => each.act === act) ?? [],
    copiesOf: (id, parent) => byId.get(id)?.filter((each) => each.parent === parent) ?? [],
    parentOf: ({ id, parent }) => byId.get(id.replace(/\.\w+$/, ''))?.find(({ key }) => key === parent),
  };
  const problems = [];
  function report(id, problem, status) {
    const runs = byId.get(id)?.flatMap((message) => message.runs);
    problems.push({ subject: `flow ${id}`, problem, evidence: { status, runs, acts: actsById.get(id) } });
  }

  for (const { id, status } of stuck) report(id, 'is stuck', status);
  // A cancel removes a message whose steps are all lost, and its handler does not hear of that.
  const wasRemoved = (message) =>
    facts.actsOn(message.id, 'cancel').some(({ at }) => facts.mayHaveLost(message, at));
  const hasEnded = (message) =>
    hasFailed(message) || wasRemoved(message) || message.runs.some(({ left }) => isDone(left));
  for (const id of flows) if (!byId.get(id)?.some(hasEnded)) report(id, 'never ended');
  for (const message of messages) {
    const found = new Set(CHECKS.flatMap((check) => [...check(message, facts)]));
    for (const problem of found) report(message.id, problem);
  }
  for (const { id } of intruders(messages, facts)) report(id, 'began while its group was taken');
  for (const { name, writtenAt } of openReceipts) {
    if (!failovers.some(({ endedAt }) => endedAt >= writtenAt))
      problems.push({ subject: `receipt ${name}`, problem: 'was left open' });
  }
  return { counts, problems };
}
