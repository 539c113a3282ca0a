import { existsSync, readFileSync } from 'node:fs';

/** What handlers have written to this file, a line of JSON each. */
export function readNotes(file) {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}
