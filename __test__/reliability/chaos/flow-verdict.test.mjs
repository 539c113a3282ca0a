import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { judgeFlows } from './flow-verdict.mjs';

const PLANS = {
  1: { kind: 'saga', timeout: 100, options: { maxRetries: 1, group: 'g' } },
  2: { kind: 'saga', options: { maxRetries: 1, group: 'g' } },
  3: { kind: 'map', children: ['3.0', '3.1'], options: { maxRetries: 1 } },
  4: { kind: 'map', children: ['4.0'], settled: true, options: { maxRetries: 0 } },
};
const LEAF = { kind: 'leaf', options: { maxRetries: 0 } };

/** A run in which each of `works` starts, each of `ends` comes a moment later, and the handler then returns its id. */
function run(id, at, { works = [], ends = {}, code, ...more } = {}) {
  const delivery = { actor: 'worker', messageId: id, retried: 0, deliveries: 1, startedAt: at, ...more };
  return {
    id,
    key: 'key',
    parent: id.includes('.') ? 'key' : '',
    ...delivery,
    works: works.map((name) => ({ ...delivery, name, endedAt: at })),
    ends: Object.entries(ends).map(([name, outcome]) => ({ name, ...outcome, at: at + 1 })),
    left: { value: id, code, at: at + 2 },
  };
}
const act = (id, name, at, answer) => ({ id, act: name, at, answeredAt: at + 1, answer });
const failoverAt = (at) => ({ effect: 'failover', startedAt: at, endedAt: at + 100 });

function problemsOf({ runs = [], ...facts }) {
  const none = { flows: [], acts: [], stuck: [], openReceipts: [], faults: [], beats: { worker: [] } };
  const { problems } = judgeFlows({ ...none, ...facts, flowRuns: runs, planOf: (id) => PLANS[id] ?? LEAF });
  return problems.map(({ problem }) => problem);
}

const KILL = { effect: 'death', actor: 'worker', startedAt: 5005, endedAt: 5100 };
const RECOVERED = { actor: 'rival', deliveries: 2 };
const CHARGED = run('1', 5000, { works: ['charge'], ends: { charge: { value: 'a' } } });
const CHARGING = run('1', 5000, { works: ['charge'] });
const CHARGED_AGAIN = run('1', 9000, { works: ['charge'], ...RECOVERED });
const TIMED_OUT = run('1', 5000, { works: ['ask'], ends: { 'approval-1': { code: 'TIMEOUT' } } });
const CHILDREN = [run('3.0', 5000), run('3.1', 5000)];
const COPIES = [run('3.0', 5000), run('3.0', 9000, { key: 'other' })];
const RETRIED = run('3', 7000, { code: 'CHILD_FAILED' });
const REJECTED = run('4', 5000, { ends: { map: { value: [{ status: 'rejected' }] } } });
const mapped = (outcome) => run('3', 9000, { ends: { map: outcome } });

describe('the verdict on sagas and maps', () => {
  // Each of these could come from a write that was lost at 5000.
  const losses = {
    'a stored step that runs after a kill': [
      { runs: [CHARGED, CHARGED_AGAIN], faults: [KILL] },
      'ran a stored step again',
    ],
    'an unstored step that runs twice': [
      { runs: [CHARGING, CHARGED_AGAIN] },
      'repeated a step, and no fault explains it',
    ],
    'a result that changes': [
      { runs: [CHARGED, run('1', 9000, { ends: { charge: { value: 'b' } } })] },
      'got two results from one step',
    ],
    'a refunded order that ships': [
      { runs: [run('1', 5000, { works: ['refund'] }), run('1', 9000, { works: ['ship'] })] },
      'was refunded and shipped',
    ],
    'a notification that is taken twice': [
      { runs: [run('1', 5000, { ends: { 'approval-2': { value: 1 } } })] },
      'got the wrong notification',
    ],
    'a notification that is missed': [
      { runs: [TIMED_OUT], acts: [act('1', 'notify', 5050)] },
      'timed out after its notification',
    ],
    'a publish that is lost': [
      { runs: [run('1', 5000, { ends: { publish: { value: {} } } })] },
      'published a child that never ran',
    ],
    'a map that fails for nothing': [
      { runs: [run('3', 5000, { ends: { map: { code: 'CHILD_FAILED' } } }), ...CHILDREN] },
      'failed though no child did',
    ],
    'a success that counts as rejected': [
      { runs: [REJECTED, run('4.0', 5000)] },
      'got a wrong result from its children',
    ],
    'a child with two keys': [{ runs: COPIES }, 'was published twice'],
    'a retry that publishes a child which was not removed': [
      { runs: [...COPIES, RETRIED], acts: [act('3.0', 'purge', 6000, null)] },
      'was published twice',
    ],
    'a purged child that comes back without a retry': [
      { runs: COPIES, acts: [act('3.0', 'purge', 6000, 'purged')] },
      'was published twice',
    ],
    'a saga that passes a parked one of its group': [
      { runs: [CHARGED, run('2', 6000, { ends: { charge: {} } }), run('1', 9000, { ends: { ship: {} } })] },
      'began while its group was taken',
    ],
    'a cancel that the handler never hears': [
      { flows: ['1'], runs: [{ ...CHARGED, left: undefined }], acts: [act('1', 'cancel', 5010, 'removed')] },
      'never ended',
    ],
    'a receipt that stays open': [{ openReceipts: [{ name: 'r', writtenAt: 5000 }] }, 'was left open'],
  };
  for (const [name, [{ faults = [], ...facts }, problem]] of Object.entries(losses)) {
    it(`finds ${name}, unless a failover struck then`, () => {
      assert.deepEqual(problemsOf({ ...facts, faults: [...faults, failoverAt(1000)] }), [problem]);
      assert.deepEqual(problemsOf({ ...facts, faults: [...faults, failoverAt(5000)] }), []);
    });
  }

  const WRONG_RESULT = 'got a wrong result from its children';
  const inexcusable = {
    'a stuck parent': [{ stuck: [{ id: '3' }] }, 'is stuck'],
    'a flow that never ran': [{ flows: ['1'] }, 'never ended'],
    'a flow whose retry never came': [{ flows: ['3'], runs: [RETRIED] }, 'never ended'],
    'results out of order': [{ runs: [...CHILDREN, mapped({ value: ['3.1', '3.0'] })] }, WRONG_RESULT],
    'a result too many': [{ runs: [...CHILDREN, mapped({ value: ['3.0', '3.1', '3.1'] })] }, WRONG_RESULT],
    "another parent's result": [
      {
        runs: [
          run('1.call', 5000, { parent: 'other' }),
          run('1', 5000, { ends: { call: { value: '1.call' } } }),
        ],
      },
      WRONG_RESULT,
    ],
    'a cancel that nobody asked for': [
      { runs: [mapped({ code: 'CANCELLED' })] },
      'got an error with no cause',
    ],
  };
  for (const [name, [facts, problem]] of Object.entries(inexcusable)) {
    it(`finds ${name}, even in a failover`, () =>
      assert.deepEqual(problemsOf({ ...facts, faults: [failoverAt(5000)] }), [problem]));
  }

  const right = {
    'an unstored step that runs again after a kill': { runs: [CHARGING, CHARGED_AGAIN], faults: [KILL] },
    'the retry of a step that a failover has lost': {
      runs: [CHARGED, CHARGED_AGAIN, run('1', 9100, { works: ['charge'], retried: 1 })],
      faults: [failoverAt(5000)],
    },
    'a notification after the timeout': { runs: [TIMED_OUT], acts: [act('1', 'notify', 5100)] },
    'results in order': { flows: ['3'], runs: [...CHILDREN, mapped({ value: ['3.0', '3.1'] })] },
    'a rejection of a child that failed': { runs: [REJECTED, run('4.0', 5000, { code: 'planned' })] },
    'a cancel from above': {
      runs: [run('3.0', 5000, { ends: { rest: { code: 'CANCELLED' } } })],
      acts: [act('3', 'cancel', 4000)],
    },
    'a retry that publishes a purged child': {
      runs: [...COPIES, RETRIED],
      acts: [act('3.0', 'purge', 6000, 'purged')],
    },
    'a retry that publishes a cancelled child': {
      runs: [...COPIES, RETRIED],
      acts: [act('3.0', 'cancel', 5001, 'signalled')],
    },
  };
  for (const [name, facts] of Object.entries(right)) {
    it(`accepts ${name}`, () => assert.deepEqual(problemsOf(facts), []));
  }

  it('excuses only one stored step that starts as a freeze ends', () => {
    const faults = [{ kind: 'freeze', effect: 'isolation', actor: 'rival', startedAt: 5000, endedAt: 9000 }];
    assert.deepEqual(problemsOf({ runs: [CHARGED, CHARGED_AGAIN], faults }), []);
    const runs = [CHARGED, CHARGED_AGAIN, CHARGED_AGAIN];
    assert.deepEqual(problemsOf({ runs, faults }), ['ran a stored step again']);
  });

  it('finds a stored step that runs again when the failover came long after its write', () => {
    const faults = [failoverAt(8500)];
    assert.deepEqual(problemsOf({ runs: [CHARGED, CHARGED_AGAIN], faults }), ['ran a stored step again']);
  });
});
