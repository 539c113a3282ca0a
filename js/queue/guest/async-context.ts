// Keeps one call's `AsyncLocalStorage` stores from the next. Every call into users' code goes through here.
import { AsyncResource } from 'node:async_hooks';
import { loadNative } from '../native/load';

const TYPE = 'DigiforceQueue';

/** The package may be imported within a request, so this is replaced at the first use. */
let empty = new AsyncResource(TYPE);
let isReplaced = false;

/** Calls `call` at once with every store empty. What it enters stays with the work that it starts. */
export function inCleanContext<T>(call: () => T): T {
  if (!isReplaced) replaceEmpty();
  return empty.runInAsyncScope(inNewResource<T>, undefined, call);
}

/** Bun and Deno can not leave a context. There the import's is kept, which is seldom a request's. */
function replaceEmpty(): void {
  empty.runInAsyncScope(() => loadNative().callWithoutContext(() => void (empty = new AsyncResource(TYPE))));
  isReplaced = true;
}

/** Before Node 24, `enterWith` writes to the current resource, so no two calls may share one. */
function inNewResource<T>(call: () => T): T {
  return new AsyncResource(TYPE).runInAsyncScope(call);
}
