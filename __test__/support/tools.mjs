// Programs that `npm test` does not fetch. Without one, its checks are skipped, except in CI.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { onPath } from '../../scripts/fetch-packages.mjs';

/** The program's `path`, or else the reason to `skip`. */
export function findTool(variable, names, fits = () => true) {
  const paths = names.map((name) => (isAbsolute(name) ? existsSync(name) && name : onPath(name)));
  const path = process.env[variable] ?? paths.find((each) => each && fits(each));
  const skip = !path && `${names[0]} is needed: put it on PATH, or set ${variable}`;
  assert.ok(path || !process.env.DIGIFORCE_QUEUE_REQUIRE_TOOLS, skip);
  return { path, skip };
}
