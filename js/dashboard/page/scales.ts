import type { Scale } from './chart';
import { count, duration, shortCount } from './format';

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const ROUND_AGES = [
  ...[2, 4, 10, 20, 40].map((seconds) => seconds * SECOND),
  ...[1, 2, 4, 10, 20, 40].map((minutes) => minutes * MINUTE),
  ...[1, 2, 4, 8, 12, 24].map((hours) => hours * HOUR),
];

export const COUNT_SCALE: Scale = { top: roundUp, axis: shortCount, exact: count };

export const AGE_SCALE: Scale = {
  top: (peak) => ROUND_AGES.find((age) => age >= peak) ?? roundUp(peak / DAY) * DAY,
  axis: (ms) => (ms === 0 ? '0' : duration(ms)),
  exact: (ms) => (ms === 0 ? 'none' : duration(ms)),
};

function roundUp(peak: number): number {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(1, peak)));
  return ([2, 4, 6, 8].find((step) => step * magnitude >= peak) ?? 10) * magnitude;
}
