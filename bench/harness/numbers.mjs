/** Milliseconds on the system's monotonic clock, which every process shares. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

/**
 * By nearest rank. NaN when there are no values.
 *
 * @param {number[]} values
 * @param {number} share From 0 to 1.
 */
export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(share * values.length) - 1)] ?? NaN;
}

/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number} length */
export const range = (length) => Array.from({ length }, (_, index) => index);
