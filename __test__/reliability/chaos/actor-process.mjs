// A producer or a worker of the chaos run.
import { setTimeout as sleep } from 'node:timers/promises';
import { isolated, RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { blockEventLoop } from '../../support/wait.mjs';
import { actOnCue } from './acts.mjs';
import { handleBatch } from './batches.mjs';
import { FLOW_CHANNELS, flowPlanOf } from './flow-plan.mjs';
import { handleFlow } from './flows.mjs';
import { openLedger } from './ledger.mjs';
import {
  BATCHES,
  BURST_CHANNELS,
  burstOf,
  CHANNELS,
  ISOLATED_CHANNEL,
  ORDERED_CHANNEL,
  planOf,
} from './plan.mjs';
import { keepBeating } from './witness.mjs';

const CONCURRENCY = 50;
const CHILDREN = 2;
const CHILD_GRACE_MS = 100;
const REPORT_INTERVAL_MS = 25;
const PADDING = 'x'.repeat(150);

const { role, name, plan, ledgerDir, options } = JSON.parse(process.argv[2]);
// Lone workers never overlap, so in one file their lines stand in the order of their runs.
const ledger = openLedger(ledgerDir, role === 'lone-worker' ? role : name);
const queue = new RedisQueueAdapter({ ...options, logger: {} });
const typed = Object.fromEntries(
  [...CHANNELS, ...BURST_CHANNELS].map((channel) => [channel, queue.channel(channel)]),
);
/** When this process last had a publish confirmed, or began a handler, on each channel. */
const workedAt = {};

async function publish(number) {
  const { channel, options: publishOptions } = planOf(plan, number);
  const message = { number, producer: name, publishedAt: Date.now(), padding: PADDING };
  const answer =
    plan.groups > 0 || !CHANNELS.includes(channel)
      ? typed[channel].publish(message, publishOptions)
      : queue.enqueue(channel, message, publishOptions);
  ledger.confirmed(number, await answer);
  workedAt[channel] = Date.now();
}

async function handle(message, context) {
  const { channel, runMs, failures } = planOf(plan, message.number);
  const ended = ledger.started(message, context);
  workedAt[channel] = Date.now();
  if (runMs > 0) await sleep(runMs);
  const succeeds = context.retried >= failures;
  ended(succeeds);
  if (!succeeds) throw new Error('a planned failure');
}

function subscribeToBursts() {
  const handler = (batch, context) => handleBatch({ plan, ledger }, batch, context);
  for (const [channel, settings] of Object.entries(BATCHES))
    typed[channel].subscribeBatch({ ...settings, process: handler });
  process.env.CHAOS_WORKER = JSON.stringify({ name, pid: process.pid, plan, ledgerDir });
  typed[ISOLATED_CHANNEL].subscribe({
    concurrency: CHILDREN,
    process: isolated(new URL('./isolated-handler.mjs', import.meta.url), { grace: CHILD_GRACE_MS }),
  });
}

async function publishFlow(number) {
  const id = `${number}`;
  const { channel, options: publishOptions } = flowPlanOf(plan.seed, id);
  await queue.channel(channel).publish({ id }, publishOptions);
  ledger.confirmedFlow(id);
}

function subscribeToFlows() {
  const cue = (request) => new Promise((resolve) => process.send({ cue: request }, resolve));
  const handler = (message, context) => handleFlow({ seed: plan.seed, ledger, cue }, message, context);
  for (const channel of FLOW_CHANNELS)
    queue.channel(channel).subscribe({ concurrency: CONCURRENCY, process: handler });
}

function handleInOrder(_, { messageId }) {
  ledger.ranInOrder(messageId);
  return sleep(1);
}

let isClosing = false;
const commands = {
  publish: (numbers) => Promise.all(numbers.map(publish)),
  publishBursts: (bursts) => Promise.all(bursts.flatMap((burst) => burstOf(plan, burst)).map(publish)),
  publishFlows: (numbers) => Promise.all(numbers.map(publishFlow)),
  act: (cue) => actOnCue({ seed: plan.seed, ledger, queue }, cue),
  block: blockEventLoop,
  close() {
    isClosing = true;
    return queue.close();
  },
};
process.on('message', async ({ id, command, argument }) => {
  try {
    await commands[command](argument);
    process.send({ id });
  } catch (error) {
    // A close cuts acts short. They stay unanswered, and go to another producer.
    if (!(isClosing && command === 'act')) throw error;
  }
});
process.on('disconnect', () => process.exit());

await queue.connect();
if (role === 'worker') {
  void keepBeating(options.url, ledger.beat);
  for (const channel of CHANNELS) queue.subscribe(channel, { concurrency: CONCURRENCY, process: handle });
  subscribeToBursts();
  if (plan.flows > 0) subscribeToFlows();
}
if (role === 'lone-worker') queue.subscribe(ORDERED_CHANNEL, { concurrency: 1, process: handleInOrder });
setInterval(() => process.send({ workedAt }), REPORT_INTERVAL_MS);
