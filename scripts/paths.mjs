import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The checkout. */
export const root = fileURLToPath(new URL('..', import.meta.url));

/** Fetched programs and build scratch. Git ignores it. */
export const cache = join(root, '.cache');
