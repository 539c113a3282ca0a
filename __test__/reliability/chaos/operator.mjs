// Faults that are an operator's doing. Each also returns what it saw, for the verdict.
import { setTimeout as sleep } from 'node:timers/promises';
import { HOUR } from '../../support/times.mjs';
import { until } from '../../support/wait.mjs';
import { ORDERED_CHANNEL } from './plan.mjs';

const BACKLOG = 300;
const INTERRUPTIONS = 3;
const DELAYED_CHANNEL = 'delayed';
/** No other process may repeat a message because of these. */
const HARMLESS = { effect: 'hold-up', actor: 'operator' };

async function pauseFor(operator, channel, ms) {
  await operator.pause(channel);
  await sleep(ms);
  await operator.resume(channel);
}

/** Interrupts the only consumer of a channel, each time in the middle of a backlog. */
const interruptBacklog = (interrupt) => async (target) => {
  const { operator } = target;
  const untilLeft = (most) =>
    until(
      async () => {
        const { waiting, active } = await operator.stats(ORDERED_CHANNEL);
        return waiting + active <= most;
      },
      `channel ${ORDERED_CHANNEL} is down to ${most} messages`,
      { timeout: 60_000 },
    );
  const ordered = [];
  for (let turn = 0; turn < INTERRUPTIONS; turn++) {
    const publishes = Array.from({ length: BACKLOG }, () => operator.enqueue(ORDERED_CHANNEL, null));
    ordered.push(...(await Promise.all(publishes)).map(({ id }) => id));
    await untilLeft(BACKLOG * 0.75);
    await interrupt(target);
  }
  await untilLeft(0);
  return { ...HARMLESS, ordered };
};

export const BY_OPERATOR = {
  async pause({ operator, channel, ms }) {
    await pauseFor(operator, channel, ms);
    return HARMLESS;
  },
  'ordered-pause': interruptBacklog(({ operator, ms }) => pauseFor(operator, ORDERED_CHANNEL, ms / 20)),
  'ordered-restart': interruptBacklog(({ loneWorker }) => loneWorker.redeploy()),
};

/** Every other reply is lost until `change` has ended, so each script runs twice. */
async function withLostReplies(link, change) {
  let replies = 0;
  // The numbers answer the registry's writes, which share the connection. Counted, they would cost a script both replies.
  const reply = { test: (text) => !/^(:\d+\r\n)*($|-NOSCRIPT)/.test(text) && replies++ % 2 === 0 };
  const loseNext = () => void link.loseReply({ request: /eval/i, reply }).then(loseNext);
  loseNext();
  try {
    return await change();
  } finally {
    link.restore();
  }
}

export const ON_OPERATOR_LINK = {
  async 'lose-admin-replies'({ operator, operatorLink, channel }) {
    const changes = [];
    const change = async (name, expected, ...args) =>
      changes.push({
        name,
        expected,
        reported: await withLostReplies(operatorLink, () => operator[name](...args)),
      });

    const letters = await operator.deadLetters(channel, { limit: BACKLOG });
    await change(
      'purge',
      letters.length,
      channel,
      letters.map(({ messageId }) => messageId),
    );
    for (const name of ['runDelayed', 'removeDelayed']) {
      await Promise.all(
        Array.from({ length: BACKLOG }, () => operator.publish(DELAYED_CHANNEL, null, { delay: HOUR })),
      );
      await change(name, BACKLOG, DELAYED_CHANNEL, { all: true });
    }
    return { ...HARMLESS, changes, purged: letters };
  },
};
