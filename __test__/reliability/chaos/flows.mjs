// The handlers of the sagas and maps. They write down each step's work and each end of an `await`.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { flowPlanOf } from './flow-plan.mjs';

const STEP_RETRY = { maxRetries: 1, backoff: { type: 'fixed', delay: 20 } };

/** Each is different, so a result shows which run it came from. */
const token = () => randomUUID().slice(0, 8);

function fail() {
  throw new Error('a planned failure');
}

const HANDLERS = {
  async saga({ plan, id, step, run, ask, child }) {
    await run('charge', ({ retried }) => plan.isDeclinedOnce && retried === 0 && fail(), plan.runMs);
    try {
      await step('sleep', 'cool', plan.sleepMs);
      await run('ask', ask);
      for (let number = 1; number <= plan.approvals; number++)
        await step('waitFor', `approval-${number}`, { event: 'approval', timeout: plan.timeout });
      await step('call', 'call', ...child(`${id}.call`));
      await run('ship');
    } catch (error) {
      await run('refund');
      throw error;
    }
    await step('publish', 'publish', ...child(`${id}.publish`));
  },

  async map({ plan: { children, settled, concurrency, runMs }, step, run, ask, child }) {
    await run('ask', ask, runMs);
    const [channel] = child(children[0]);
    const messages = children.map((id) => child(id)[1]);
    await step('map', 'map', channel, messages, { settled, concurrency, options: ({ id }) => child(id)[2] });
  },

  async leaf({ plan, step, run, ask }) {
    let isFirst = false;
    await run('ask', () => ((isFirst = true), ask()), plan.runMs);
    if (plan.fails === 'always' || (plan.fails === 'once' && isFirst)) fail();
    await step('sleep', 'rest', plan.sleepMs);
  },

  async stepless({ plan, ask }) {
    await ask();
    await sleep(plan.runMs);
    if (plan.fails === 'always') fail();
  },
};

/** `cue` has another process act on a message, and resolves once the request has left this one. */
export async function handleFlow({ seed, ledger, cue }, { id, parent }, context) {
  const plan = flowPlanOf(seed, id);
  const record = ledger.began({ id, parent }, context);
  const request = (acts) => acts.length > 0 && cue({ id, messageId: context.messageId, acts });

  async function step(kind, name, ...args) {
    try {
      const value = await context.step[kind](name, ...args);
      record.settled(name, { value });
    } catch (error) {
      record.settled(name, { code: error.code ?? error.message });
      throw error;
    }
  }
  function run(name, work, ms = 0) {
    const recorded = async (own) => {
      record.worked(name, own.retried, ms);
      if (ms > 0) await sleep(ms);
      await work?.(own);
      return token();
    };
    return step('run', name, recorded, STEP_RETRY);
  }
  function child(childId) {
    const { channel, options } = flowPlanOf(seed, childId);
    return [channel, { id: childId, parent: context.key }, options];
  }

  try {
    await HANDLERS[plan.kind]({ plan, id, step, run, child, ask: () => request(plan.acts) });
  } catch (error) {
    record.left({ code: error.code ?? error.message });
    if (plan.isPurged) void request(['purge']);
    throw error;
  }
  const value = token();
  record.left({ value });
  return value;
}
