// Random numbers that a seed decides.
import { createHash } from 'node:crypto';

/** Four numbers in [0, 1) that depend on nothing but the words. */
export function draw(...words) {
  const digest = createHash('sha1').update(words.join(' ')).digest();
  return [0, 4, 8, 12].map((offset) => digest.readUInt32BE(offset) / 2 ** 32);
}

export function seededRandom(seed) {
  let drawn = 0;
  const below = (bound) => Math.floor(draw(seed, 'faults', drawn++)[0] * bound);
  return { below, pick: (items) => items[below(items.length)] };
}
