// A channel of orders whose handler has steps of every kind, for the tests of the command and the page.
import { untilParkedAt, untilState } from '../steps/support.mjs';
import { connectQueue } from '../support/queue.mjs';
import { uniqueChannel } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';

/** Text that would act in a page or a terminal. */
export const MARKUP = '<img src=x onerror=alert(1)>\u001b[31m\u202e';

/** Each order is named after what its handler does once it has charged. `ran` lists the effects. */
export async function openOrders(t, url) {
  const queue = await connectQueue(t, { url });
  const [orders, labels] = [queue.channel(uniqueChannel()), queue.channel(uniqueChannel())];
  const ran = [];
  const plans = {
    approval: (step) => step.waitFor('approval', { event: 'approved', timeout: HOUR }),
    sleep: (step) => step.sleep('cool off', HOUR),
    family: (step) =>
      Promise.all([step.call('invoice', labels, 'invoice'), step.map('parcels', labels, ['a', 'b', 'c'])]),
    broken: (step) =>
      step.run(
        'ship',
        () => {
          ran.push('ship');
          throw new Error(`no courier ${MARKUP}`);
        },
        { maxRetries: 1, backoff: { type: 'fixed', delay: 1 } },
      ),
    markup: (step) => step.waitFor(MARKUP),
  };
  orders.subscribe({
    async process(plan, { step }) {
      await step.run('charge', () => ran.push('charge'));
      try {
        return await plans[plan](step);
      } catch (error) {
        if (error.code === 'CANCELLED') await step.run('refund', () => ran.push('refund'));
        throw error;
      }
    },
  });

  const waits = { approval: 'approval', sleep: 'cool off', family: 'parcels', markup: MARKUP };
  /** Resolves to the status of the order, whose id is its plan, once it is parked or dead. */
  async function place(plan, options) {
    await orders.publish(plan, { id: plan, keep: HOUR, maxRetries: 0, ...options });
    return plan in waits ? untilParkedAt(orders, plan, waits[plan]) : untilState(orders, plan, 'dead');
  }
  return { queue, orders, labels, ran, place };
}
