// Checks the arguments of `isolated`.
import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { QueueError } from '../errors';
import { PACKAGE } from '../native/unsupported';
import type { IsolatedOptions } from '../types/isolated';
import { checkKeys } from '../values/known-keys';

export interface Settings extends Required<IsolatedOptions> {
  file: string;
}

/** This code runs from dist/. Spelled out, for tools that trace a program's files. */
export const PROGRAM = join(__dirname, 'isolated.js');

const MAX_NUMBER = 2 ** 31 - 1;
const OPTIONS = {
  maxMemoryMb: { least: 16, byDefault: 0 },
  grace: { least: 0, byDefault: 1000 },
  idleTimeout: { least: 1, byDefault: 30_000 },
  loadTimeout: { least: 1, byDefault: 60_000 },
};

export function settingsOf(module: unknown, options: IsolatedOptions | undefined): Settings {
  const file = fileOf(module);
  checkKeys(options, Object.keys(OPTIONS), 'the options of isolated');
  const numbers = Object.entries(OPTIONS).map(([name, { least, byDefault }]) => {
    const value = options?.[name as keyof IsolatedOptions];
    if (value === undefined || value === null) return [name, byDefault];
    if (Number.isInteger(value) && value >= least && value <= MAX_NUMBER) return [name, value];
    throw new QueueError('INVALID_OPTION', `${name} must be a whole number from ${least} to ${MAX_NUMBER}`);
  });
  return { file, ...Object.fromEntries(numbers) };
}

/** A relative path is refused, since it could mean the caller's folder or the working one. */
function fileOf(module: unknown): string {
  try {
    return typeof module === 'string' && isAbsolute(module) ? module : fileURLToPath(module as URL);
  } catch (cause) {
    throw new QueueError(
      'INVALID_ARGUMENT',
      "isolated takes a file's URL or absolute path, such as new URL('./handler.js', import.meta.url)",
      { cause },
    );
  }
}

/** Throws what `subscribe` can know at once. */
export function checkLoadable(settings: Settings): void {
  // Each child would start one more, without end.
  if (process.argv[1] === PROGRAM)
    throw loadError(
      settings,
      "this is an isolated handler's process: subscribe in the parent, in a file that the handler does not import",
    );
  const { file } = settings;
  // TypeScript's sources name each other by what they compile to, and its loaders follow that.
  const source = file.replace(/\.([cm]?)js$/, '.$1ts');
  if (![file, source, `${source}x`].some(existsSync)) throw loadError(settings, 'there is no such file');
  if (existsSync(PROGRAM)) return;
  throw loadError(settings, `${PROGRAM} is missing. If ${PACKAGE} has been bundled, mark it as external`);
}

export function loadError({ file }: Settings, why: string, options?: { cause: unknown }): QueueError {
  return new QueueError('LOAD_FAILED', `the isolated module ${file} did not load: ${why}`, options);
}
