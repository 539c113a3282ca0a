const BAR_WIDTH = 30;
const CLEAR_LINE = process.stdout.isTTY ? '\r\x1b[K' : '';

let lastShown = '';

/** @param {number} value */
export const figure = (value) => Math.round(value).toLocaleString('en-US');

/**
 * @param {number} amount
 * @param {string} noun
 */
export const count = (amount, noun) => `${figure(amount)} ${noun}${amount === 1 ? '' : 's'}`;

/** @param {string} line */
export function say(line) {
  process.stdout.write(`${CLEAR_LINE}${line}\n`);
}

/**
 * A bar on a terminal; elsewhere, a line for each quarter.
 * @param {string} activity
 * @param {number} done
 * @param {number} total
 */
export function showProgress(activity, done, total) {
  const numbers = `${figure(done)} of ${figure(total)}`;
  if (process.stdout.isTTY) {
    const bar = '#'.repeat((BAR_WIDTH * done) / total).padEnd(BAR_WIDTH, '.');
    process.stdout.write(`${CLEAR_LINE}${activity} [${bar}] ${numbers}`);
    return;
  }
  const step = `${activity} ${Math.floor((4 * done) / total)}`;
  if (step !== lastShown) say(`${activity}: ${numbers}`);
  lastShown = step;
}
