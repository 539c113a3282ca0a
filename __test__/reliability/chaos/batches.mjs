// The batch handler. It writes down, for each item, what the contract says that the end of the call means for it.
import { setTimeout as sleep } from 'node:timers/promises';
import { GIVEN_BACK } from './ledger.mjs';
import { BATCHES, planOf } from './plan.mjs';

/** It works through the items, until one of them makes it throw. With `split` it does all or nothing. */
export async function handleBatch({ plan, ledger }, batch, { channel }) {
  const splits = BATCHES[channel].onError === 'split';
  const call = ledger.called();
  const runs = batch.map((item) => {
    const { runMs, failures, throws } = planOf(plan, item.message.number);
    const ended = ledger.started(item.message, item, call);
    return { item, runMs, throws, fails: item.retried < failures, ended };
  });
  const culprit = runs.findIndex(({ fails, throws }) => fails && (throws || splits));
  const rest = culprit < 0 ? [] : runs.splice(splits ? 0 : culprit);

  await sleep(Math.max(0, ...runs.map(({ runMs }) => runMs)));
  for (const { item, fails, ended } of runs) {
    ended(!fails);
    if (fails) item.fail(new Error('a planned failure'));
    // Behind a `fail`, this must change nothing.
    if (rest.length > 0 || item.message.number % 2 === 0) item.succeed();
  }
  if (rest.length === 0) return;

  const stopped = new Set();
  for (const { item, ended } of rest) {
    const goesBack = splits ? rest.length > 1 : stopped.has(item.group);
    ended(goesBack ? GIVEN_BACK : false, { byThrow: true });
    if (item.group !== undefined) stopped.add(item.group);
  }
  throw new Error('a planned failure');
}
