// Finds the handler in the user's module.
import { createRequire } from 'node:module';
import { extname } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { IsolatedHandler } from '../../types/isolated';
import { read } from '../../values/thrown';

export async function loadHandler(file: string): Promise<IsolatedHandler> {
  const exported = await loadModule(file);
  // CommonJS that was compiled from an ES module has its default export one level down.
  const candidates = [exported, read(exported, 'default'), read(read(exported, 'default'), 'default')];
  const handler = candidates.find((each) => typeof each === 'function');
  if (!handler) throw new TypeError('its default export, or module.exports, must be a function');
  return handler as IsolatedHandler;
}

/** Some TypeScript loaders hook only `require`, which then has to do what `import` can not. */
async function loadModule(file: string): Promise<unknown> {
  try {
    return await import(pathToFileURL(file).href);
  } catch (thrown) {
    const require = createRequire(file);
    if (!('.ts' in require.extensions) || extname(file) === '.mjs') throw thrown;
    try {
      return require(file);
    } catch (second) {
      throw read(thrown, 'code') === 'ERR_UNKNOWN_FILE_EXTENSION' ? second : thrown;
    }
  }
}
