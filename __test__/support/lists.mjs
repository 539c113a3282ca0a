// Makes lists, picks from them and compares them.
import assert from 'node:assert/strict';

/** `[0, 1, …, count - 1]` */
export function range(count) {
  return Array.from({ length: count }, (_, index) => index);
}

export const names = (count, prefix = 'job') => range(count).map((index) => `${prefix}-${index}`);

export const contentsOf = (rows) => rows.map(({ content }) => content);

export function idsOf(items) {
  return items.map(({ id }) => id);
}

export const assertSameMembers = (actual, expected) =>
  assert.deepEqual(actual.toSorted(), expected.toSorted());
