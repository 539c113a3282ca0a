// A producer or a worker of the chaos run.
import { setTimeout as sleep } from 'node:timers/promises';
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { blockEventLoop } from '../../support/wait.mjs';
import { openLedger } from './ledger.mjs';
import { CHANNELS, ORDERED_CHANNEL, planOf } from './plan.mjs';
import { keepBeating } from './witness.mjs';

const CONCURRENCY = 50;
const REPORT_INTERVAL_MS = 25;
const PADDING = 'x'.repeat(150);

const { role, name, plan, ledgerDir, options } = JSON.parse(process.argv[2]);
// Lone workers never overlap, so in one file their lines stand in the order of their runs.
const ledger = openLedger(ledgerDir, role === 'lone-worker' ? role : name);
const queue = new RedisQueueAdapter({ ...options, logger: {} });
const typed = Object.fromEntries(CHANNELS.map((channel) => [channel, queue.channel(channel)]));
/** When this process last had a publish confirmed, or began a handler, on each channel. */
const workedAt = {};

async function publish(number) {
  const { channel, options: publishOptions } = planOf(plan, number);
  const message = { number, producer: name, publishedAt: Date.now(), padding: PADDING };
  const answer =
    plan.groups > 0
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

function handleInOrder(_, { messageId }) {
  ledger.ranInOrder(messageId);
  return sleep(1);
}

const commands = {
  publish: (numbers) => Promise.all(numbers.map(publish)),
  block: blockEventLoop,
  close: () => queue.close(),
};
process.on('message', async ({ id, command, argument }) => {
  await commands[command](argument);
  process.send({ id });
});
process.on('disconnect', () => process.exit());

await queue.connect();
if (role === 'worker') {
  void keepBeating(options.url, ledger.beat);
  for (const channel of CHANNELS) queue.subscribe(channel, { concurrency: CONCURRENCY, process: handle });
}
if (role === 'lone-worker') queue.subscribe(ORDERED_CHANNEL, { concurrency: 1, process: handleInOrder });
setInterval(() => process.send({ workedAt }), REPORT_INTERVAL_MS);
