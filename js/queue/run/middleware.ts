import type { MessageContext, Middleware } from '../types/adapter';

/**
 * Runs `process` inside `all`, the first outermost. The attempt lasts as long as the handler and ends as it does, even
 * if a middleware drops its result, swallows its error or does not await `next`. A middleware's own error comes first.
 */
export async function runThrough(
  all: readonly Middleware[],
  context: MessageContext,
  process: () => unknown,
  at = 0,
): Promise<unknown> {
  const middleware = all[at];
  if (!middleware) return await process();
  let rest: Promise<unknown> | undefined;
  const next = (): Promise<unknown> => {
    const running: Promise<unknown> = runThrough(all, context, process, at + 1).catch((thrown: unknown) => {
      // Nobody may be awaiting it yet. Not sooner, since `SelfWaitGuard` can not see past a promise with two takers.
      running.catch(() => {});
      throw thrown;
    });
    return (rest = running);
  };
  let own: unknown;
  try {
    own = await middleware(context, next);
  } catch (thrown) {
    await rest?.catch(() => {});
    throw thrown;
  }
  return rest ? await rest : own;
}
