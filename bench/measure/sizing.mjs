/** @import { Sample } from '../types.js' */

// A short step understates the rate, so this gives from one to one and a half seconds.
const PLANNED_SECONDS = 1.6;
const STEP_SECONDS = 0.1;
const UNSTEADY_STEP_SECONDS = 0.4;
const STEADY_RATIO = 1.5;
const FIRST_STEP_BYTES = 40_000;
const FEWEST_MESSAGES = 10;
const MOST_BYTES = 400e6;

/** @type {Map<string, number>} */
const counts = new Map();

/**
 * Resolves to a number of messages that takes the contender a second or so. The first round finds it with
 * ever larger steps. Later rounds run the first step only, which ends the warm-up on the case's own work.
 *
 * @param {import('../harness/trial.mjs').Trial} trial
 * @param {number} bytes
 * @param {(name: string, count: number) => Promise<Sample>} run
 */
export async function sizeWork(trial, bytes, run) {
  const { scale } = trial.options;
  const most = Math.floor(Math.min(MOST_BYTES / bytes, trial.contender.maxBacklog ?? Infinity));
  let step = Math.max(FEWEST_MESSAGES, Math.ceil(FIRST_STEP_BYTES / bytes));
  let { rate: before } = await run('first-step', step);

  while (!counts.has(trial.name)) {
    step = Math.min(most, step * 3);
    const { rate } = await run(`step-${step}`, step);
    // A rate that leaps or falls comes from a fixed cost or a hiccup, and would size the work far too small.
    const steady = Math.max(rate / before, before / rate) < STEADY_RATIO;
    const enough = (steady ? STEP_SECONDS : UNSTEADY_STEP_SECONDS) * Math.min(1, scale);
    before = rate;
    if (step / rate < enough && step < most) continue;
    const count = Math.ceil(rate * PLANNED_SECONDS * scale);
    counts.set(trial.name, Math.min(most, Math.max(FEWEST_MESSAGES, count)));
  }
  return Number(counts.get(trial.name));
}
