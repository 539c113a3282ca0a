// Where this package can not run. entry.ts carries this file to any Node.js, so it may import nothing of Node's.
import { QueueError } from '../errors';

export const PACKAGE = 'digiforce-plugin-queue-adapter-redis';

const OLDEST_NODE = 20;

/** Undefined on a Node.js that is new enough. Bun and Deno give the version that they imitate. */
export function oldNodeError(): QueueError | undefined {
  const { node } = process.versions;
  if (Number.parseInt(node, 10) >= OLDEST_NODE) return undefined;
  return new QueueError(
    'UNSUPPORTED_RUNTIME',
    `${PACKAGE} needs Node.js ${OLDEST_NODE} or later, and ${process.execPath} is ${node}`,
  );
}

export function bundledError(): QueueError {
  return new QueueError(
    'BINARY_NOT_FOUND',
    `${PACKAGE} has been bundled, which leaves its native binary behind. Mark it as external, and install it ` +
      `where the bundle runs. For esbuild, add --external:${PACKAGE}; for webpack, list it in externals.`,
  );
}
