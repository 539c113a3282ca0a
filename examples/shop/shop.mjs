// Gives worker.mjs its work, and shows how far that has come.
import { QueueError } from 'digiforce-plugin-queue-adapter-redis';
import { orders, queue, salesExports } from './channels.mjs';

const USAGE = `node examples/shop/shop.mjs COMMAND

  order ITEM CENTS   places an order, and prints its id; a "unicorn" is out of stock
  approve ID NAME    lets it ship
  cancel ID          refunds it, unless it is being shipped
  status ID          prints its state and its steps
  export YEAR        exports each month, and waits for the archive`;

/** @type {Record<string, (...words: string[]) => Promise<unknown>>} */
const COMMANDS = {
  order: async (item, cents) => (await orders.publish({ item, cents: Number(cents) })).id,
  approve: (id, by) => orders.notify(id, 'approved', { by }).then(() => 'approved'),
  cancel: (id) => orders.cancel(id),
  async status(id) {
    const status = await orders.status(id);
    if (!status) return 'unknown';
    const steps = (status.steps ?? []).map(({ name, state }) => `${name} ${state}`);
    return `${status.state}: ${steps.join(', ') || 'no step yet'}`;
  },
  export: async (year) => salesExports.result((await salesExports.publish({ year: Number(year) })).id),
};

const [name, ...words] = process.argv.slice(2);
if (!Object.hasOwn(COMMANDS, name) || words.length !== COMMANDS[name].length) {
  console.error(USAGE);
  process.exit(2);
}

try {
  await queue.connect();
  console.log(await COMMANDS[name](...words));
} catch (error) {
  console.error(error instanceof QueueError ? error.message : error);
  process.exitCode = 1;
} finally {
  await queue.close();
}
