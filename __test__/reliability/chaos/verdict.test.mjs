import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { GIVEN_BACK } from './ledger.mjs';
import { BATCHES, LIMITED_CHANNEL } from './plan.mjs';
import { judgeBatches, judgeRules } from './rules.mjs';
import { judge } from './verdict.mjs';

const FIRST = {
  actor: 'worker',
  number: 0,
  publishedAt: 9000,
  messageId: '1-0',
  retried: 0,
  deliveries: 1,
  startedAt: 10_000,
  endedAt: 10_010,
  succeeded: true,
};
const AGAIN = { ...FIRST, actor: 'rival', deliveries: 2, startedAt: 20_000, endedAt: 20_010 };
const FAILED = { ...FIRST, succeeded: false };
const STORED = { number: 0, duplicate: false };

const beatsEvery = (ms, from = 0, to = 30_000) =>
  Array.from({ length: (to - from) / ms }, (_, index) => from + index * ms);

function problemsOf({ channel, options = {}, failures = 0, beats = beatsEvery(25), ...facts }) {
  const defaults = { confirmations: [STORED], runs: [FIRST], orderedRuns: [], deadLetters: [], faults: [] };
  const { problems } = judge({
    ...defaults,
    keysLeft: [],
    orphans: [],
    ...facts,
    beats: { worker: beats },
    planOf: () => ({ channel, options, failures }),
  });
  return problems.map(({ problem }) => problem);
}

const fault = (effect, startedAt, endedAt, actor) => ({ effect, startedAt, endedAt, actor });
const KILL = fault('death', 10_020, 10_200, 'worker');

describe('the verdict', () => {
  const failed = { number: 0, reason: 'failed' };
  const wrong = {
    'is lost': { runs: [FAILED] },
    'got past its dedupe key': { confirmations: [STORED, STORED] },
    'ran before its delay was over': { options: { delay: 1100 } },
    'was retried without a failure': { runs: [FIRST, { ...AGAIN, retried: 1 }] },
    'was retried before its backoff was over': {
      runs: [FAILED, { ...AGAIN, retried: 1 }],
      options: { backoff: { delay: 10_000 } },
    },
    'became a dead letter twice': { runs: [FAILED], deadLetters: [failed, failed], failures: Infinity },
    'outlived its parent': { orphans: ['worker'] },
    'was left behind': { keysLeft: ['{a}:queue-lines'] },
    'became a dead letter as failed': { deadLetters: [failed] },
  };
  for (const [problem, facts] of Object.entries(wrong)) {
    it(`finds a message that ${problem}`, () => assert.deepEqual(problemsOf(facts), [problem]));
  }

  it('finds an ordered message that ran early, twice or never', () => {
    const faults = [{ ordered: ['1-0', '1-1'] }, { ordered: ['2-0'] }];
    const problemsAfter = (runs) => problemsOf({ faults, orderedRuns: runs.split(' ') });
    assert.deepEqual(problemsAfter('1-0 1-1 2-0'), []);
    for (const runs of ['1-0 2-0 1-1', '1-0 1-1 2-0 2-0', '1-0 1-1']) {
      assert.deepEqual(problemsAfter(runs), ['ran out of order']);
    }
  });

  it('finds a change that reported a wrong count', () => {
    const changes = [6, 1].map((reported) => ({ name: 'purge', expected: 6, reported }));
    assert.deepEqual(problemsOf({ faults: [{ changes }] }), ['reported a wrong count']);
  });

  const explained = {
    'a kill before the outcome was written': { faults: [KILL] },
    'a kill after an outage that held the outcome up': {
      faults: [fault('hold-up', 10_005, 14_000), fault('death', 14_100, 14_300, 'worker')],
    },
    'a freeze of more than a lease': { faults: [fault('isolation', 10_005, 12_000, 'worker')] },
    'a later kill, when the machine was too slow for the outcome': {
      faults: [fault('death', 11_000, 11_200, 'worker')],
      beats: beatsEvery(200, 0, 11_000),
    },
    'a stall of the machine for a lease': { faults: [], beats: [...beatsEvery(25, 0, 10_000), 11_500] },
    'a failover': { faults: [fault('failover', 10_020, 15_000)], again: { deliveries: 1 } },
  };
  const unexplained = {
    'no fault': { faults: [] },
    'a kill of another process': { faults: [{ ...KILL, actor: 'rival' }] },
    'a kill long after the run ended': { faults: [fault('death', 11_000, 11_200, 'worker')] },
    'a kill, when the delivery was not counted': { faults: [KILL], again: { deliveries: 1 } },
    'a kill, when the message was stored twice': { faults: [KILL], again: { messageId: '2-0' } },
    'a freeze of less than a lease': { faults: [fault('isolation', 10_005, 10_900, 'worker')] },
    'a freeze long before the run began': { faults: [fault('isolation', 5000, 9000, 'worker')] },
    'a restart of Redis': {
      faults: [fault('hold-up', 10_005, 15_000)],
      beats: [...beatsEvery(25, 0, 10_000), ...beatsEvery(25, 15_000)],
    },
    'a slow machine alone': { faults: [], beats: beatsEvery(500) },
    'a failover at another time': { faults: [fault('failover', 12_000, 15_000)] },
  };
  const withRepeat = ({ again, ...facts }) => problemsOf({ ...facts, runs: [FIRST, { ...AGAIN, ...again }] });
  for (const [cause, facts] of Object.entries(explained)) {
    it(`accepts a repeat after ${cause}`, () => assert.deepEqual(withRepeat(facts), []));
  }
  for (const [cause, facts] of Object.entries(unexplained)) {
    it(`refuses a repeat after ${cause}`, () =>
      assert.deepEqual(withRepeat(facts), ['was repeated, and no fault explains it']));
  }
});

describe('the verdict on batches', () => {
  const [MIXED, BY_GROUP] = Object.keys(BATCHES);
  const ENDS = {
    '': { succeeded: true },
    f: { succeeded: false },
    t: { succeeded: false, byThrow: true },
    b: { succeeded: GIVEN_BACK, byThrow: true },
  };
  /** An item is its number, a `'` for each retry, and its end: `f` fails, `t` fails by the throw, `b` goes back. */
  const call = (startedAt, items, more) =>
    items.split(' ').map((item, index) => {
      const [, number, retries, end] = /^(\d+)('*)([ftb]?)$/.exec(item);
      const endedAt = startedAt + 10;
      return {
        ...FIRST,
        ...ENDS[end],
        call: `${startedAt}`,
        number: Number(number),
        messageId: `${number}-0`,
        retried: retries.length,
        startedAt,
        endedAt,
        from: startedAt + index / 100,
        to: endedAt,
        ...more,
      };
    });
  const inTurn = (...calls) => calls.flatMap((items, index) => call(10_000 + 20 * index, items));
  const recovered = (items, deliveries = 2) => call(20_000, items, { actor: 'rival', deliveries });
  const killed = [fault('death', 10_040, 10_200, 'worker')];
  const dead = (number) => [{ number, reason: 'failed' }];
  const [ORDER, REPEAT] = ['ran out of order', 'was repeated, and no fault explains it'];
  const UNDESERVED = 'became a dead letter as failed';
  const overSize = Array.from({ length: BATCHES[MIXED].size + 1 }, (_, number) => number).join(' ');
  const cases = {
    'batches in order': [{ runs: inTurn('1 2', '3 4') }],
    'a swap within a batch': [{ runs: inTurn('2 1') }, ORDER],
    'a batch that skips a message': [{ runs: inTurn('1 3', '2') }, ORDER],
    'a batch that starts behind a waiting message': [{ runs: inTurn('2', '1 3') }, ORDER],
    'successes behind a failed item': [{ runs: inTurn('1f 2', "1' 3") }],
    'a batch that passes a failed item': [{ runs: inTurn('1f 2', '3', "1'") }, ORDER],
    'items that go back behind a throw': [{ runs: inTurn('1 2t 3b', "2' 3") }],
    'an item that goes back ahead of the one that threw': [{ runs: inTurn('1t 2b', '2', "1'") }, ORDER],
    'an item that goes back and spends a retry': [
      { runs: inTurn('1t 2b', "1' 2'") },
      'was retried without a failure',
    ],
    'an item that goes back and never runs': [
      { runs: inTurn('1t 0b', "1'"), options: {}, confirmations: [STORED] },
      'is lost',
    ],
    'a throw that spends no retry': [{ runs: inTurn('1t', '1') }, REPEAT],
    'a success that runs again after a throw': [{ runs: inTurn('1 2t', "1 2'") }, REPEAT],
    'a split': [{ runs: inTurn('1b 2b 3b', '1', '2b 3b', '2t', "2' 3") }],
    'a death by the throw of the last attempt': [{ runs: inTurn('1t'), deadLetters: dead(1) }],
    'a death by a throw with retries left': [
      { runs: inTurn('1t'), deadLetters: dead(1), options: { maxRetries: 1 } },
      UNDESERVED,
    ],
    'a death of an item that went back': [{ runs: inTurn('1b'), deadLetters: dead(1) }, UNDESERVED],
    'a group in two calls at once': [
      { runs: [...call(10_000, '1b 2b'), ...call(10_005, '1 2')] },
      'ran two at once',
    ],
    'a crash that repeats one batch': [
      { runs: [...inTurn('1', '2 3'), ...recovered('2 3')], faults: killed },
    ],
    'a crash that repeats two batches': [
      { runs: [...inTurn('1', '2 3'), ...recovered('1 2 3')], faults: killed },
      ORDER,
    ],
    'a throw that gives its items back after a lost lease': [
      {
        runs: [...inTurn('1t'), ...recovered('1', 1)],
        faults: [fault('isolation', 10_005, 12_000, 'worker')],
      },
    ],
    'a suspect alone': [{ runs: recovered('1', 3) }],
    'a suspect among others': [{ runs: recovered('1 2', 3) }, 'had a suspect among others'],
    'a batch over its size': [{ runs: inTurn(overSize) }, 'went over its size'],
  };
  for (const [name, [facts, ...expected]] of Object.entries(cases)) {
    it(`${expected.length > 0 ? 'finds' : 'accepts'} ${name}`, () =>
      assert.deepEqual(
        problemsOf({ channel: MIXED, options: { group: 'g' }, confirmations: [], ...facts }),
        expected,
      ));
  }

  it('finds two groups in a batch only where it is by group', () => {
    const problemsIn = (channel) =>
      judgeBatches(inTurn('1 2').map((run) => ({ ...run, channel, group: `g${run.number}` }))).problems;
    assert.deepEqual(problemsIn(MIXED), []);
    assert.deepEqual(
      problemsIn(BY_GROUP).map(({ problem }) => problem),
      ['mixed groups'],
    );
  });
});

describe('the verdict on groups and limits', () => {
  const limits = { concurrency: 2, rate: { max: 3, per: 100 }, groups: { rate: { max: 2, per: 100 } } };
  const run = (number, from, to, more) => ({
    channel: LIMITED_CHANNEL,
    group: 'g',
    producer: 'p',
    number,
    messageId: `${number}-0`,
    from,
    to,
    startedAt: from,
    endedAt: to,
    ...more,
  });
  const series = (count, more) => Array.from({ length: count }, (_, n) => run(n, 2 * n, 2 * n + 1, more));
  const [ORDER, OVERLAP, RATE] = ['ran out of order', 'ran two at once', 'went over its rate'];
  const cases = {
    'runs in order': [[run(9, 0, 1), run(9, 2, 3), run(10, 4, 5)]],
    'a retry behind the next message': [[run(1, 0, 1), run(2, 2, 3), run(1, 4, 5)], ORDER],
    'a swap between two producers': [[run(2, 0, 1, { producer: 'q' }), run(1, 2, 3)], ORDER],
    'messages stored out of their order of calls': [
      [run(2, 0, 1, { messageId: '0-1' }), run(1, 2, 3)],
      ORDER,
    ],
    'a delayed message that joins later': [[run(2, 0, 1), run(1, 2, 3, { isDelayed: true })]],
    'an overlap': [[run(1, 0, 5, { isDelayed: true }), run(2, 2, 3)], OVERLAP],
    'a run that goes on without its lease': [[run(1, 0, 9, { isVoid: true }), run(1, 2, 3), run(2, 4, 5)]],
    'an early run that then lost its lease': [
      [run(2, 0, 1, { isVoid: true }), run(1, 2, 3), run(2, 4, 5)],
      ORDER,
    ],
    'a group at its rate': [series(3)],
    'a group over its rate': [series(4), RATE],
    'a channel at its rate': [series(4, { group: undefined })],
    'a channel over its rate': [series(5, { group: undefined }), RATE],
    'too many at once': [series(3, { group: undefined, to: 9 }), 'went over its concurrency'],
  };
  for (const [name, [runs, ...expected]] of Object.entries(cases)) {
    it(`${expected.length > 0 ? 'finds' : 'accepts'} ${name}`, () =>
      assert.deepEqual(
        judgeRules(runs, [], limits).problems.map(({ problem }) => problem),
        expected,
      ));
  }

  it('lets a start pass the rate only at the thaw of its own process', () => {
    const runs = [...series(3), run(3, 90, 91, { actor: 'frozen' })];
    const excessAfter = (freeze) =>
      judgeRules(runs, [{ kind: 'freeze', ...freeze }], limits).counts.excessive;
    assert.equal(excessAfter({ actor: 'frozen', endedAt: 89 }), 0);
    assert.equal(excessAfter({ actor: 'rival', endedAt: 89 }), 1);
    assert.equal(excessAfter({ actor: 'frozen', endedAt: 10 }), 1);
  });
});
