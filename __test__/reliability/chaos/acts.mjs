// What a producer does to a running message, on its handler's cue. Each act may be repeated, and a repeat wakes nobody.
import { setTimeout as sleep } from 'node:timers/promises';
import { flowPlanOf } from './flow-plan.mjs';

const PURGE_TRIES = 4;
const RETRY_MS = 50;

const ACTS = {
  /** One more than is awaited, and the first of them twice. */
  async notify(channel, messageId, { approvals }) {
    for (const number of approvals > 1 ? [1, 1, 2, 3] : [1])
      await channel.notify(messageId, 'approval', number, { key: `${number}` });
  },
  cancel: (channel, messageId) => channel.cancel(messageId),
  /** The cue comes just before the dead letter, which the parent's retry may take back at any time. */
  async purge(channel, messageId) {
    for (let tries = 0; tries < PURGE_TRIES; tries++) {
      if ((await channel.purge([messageId])) > 0) return 'purged';
      await sleep(4 ** tries);
    }
  },
};

async function untilAnswered(act) {
  for (let earlier; ; await sleep(RETRY_MS)) {
    try {
      return (await act()) ?? earlier;
    } catch (error) {
      if (error.code === 'NOT_FOUND') return error.code;
      if (error.code !== 'UNAVAILABLE') throw error;
      earlier = 'unconfirmed';
    }
  }
}

export async function actOnCue({ seed, ledger, queue }, { id, messageId, acts }) {
  const plan = flowPlanOf(seed, id);
  if (plan.pauseMs > 0) await sleep(plan.pauseMs);
  for (const act of acts) {
    const answered = ledger.acted(id, act);
    answered(await untilAnswered(() => ACTS[act](queue.channel(plan.channel), messageId, plan)));
  }
}
