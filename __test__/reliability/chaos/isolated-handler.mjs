// The module of the isolated handler. Its runs count as those of the worker that is its parent.
import { setTimeout as sleep } from 'node:timers/promises';
import { blockEventLoop } from '../../support/wait.mjs';
import { openChildLedger } from './ledger.mjs';
import { planOf } from './plan.mjs';

const TICK_MS = 10;
/** Counted, not timed, so that a stall of the machine is not held against the child. */
const MOST_TICKS_ALONE = 200;

const { name, pid, plan, ledgerDir } = JSON.parse(process.env.CHAOS_WORKER);
const ledger = openChildLedger(ledgerDir, name);

let ticksAlone = 0;
function tick() {
  if (process.ppid === pid || ++ticksAlone < MOST_TICKS_ALONE) return;
  ledger.outlived();
  process.exit();
}
// The timer also keeps an idle child from ending by itself, as a pool of connections would.
setInterval(tick, TICK_MS);

export default async function handle(message, context) {
  const { runMs, failures, ending } = planOf(plan, message.number);
  const ended = ledger.started(message, context);
  // Its last line tells how long it really ran.
  while (ending === 'spin') {
    ended(false);
    tick();
    blockEventLoop(TICK_MS);
  }
  if (runMs > 0) await sleep(runMs);
  const succeeds = context.retried >= failures;
  ended(succeeds);
  if (succeeds) return;
  if (ending === 'exit') process.exit(message.number % 2);
  throw new Error('a planned failure');
}
