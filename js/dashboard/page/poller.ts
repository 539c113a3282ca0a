import type { Overview } from '../protocol';
import type { Call } from './client';

const INTERVAL_MS = 2000;
// Finding channels walks Redis's keys, so most refreshes reuse the names.
const DISCOVERY_MS = 10_000;

export interface PollListener {
  /** `changed`: the user has changed something since the last overview. */
  onOverview(overview: Overview, changed: boolean): void;
  onFailure(error: Error): void;
}

/** Reads the overview again and again, one request at a time, while the page can be seen. */
export function startPolling(call: Call, listener: PollListener) {
  let names: string[] = [];
  let discoveredAt = -Infinity;
  let changePending = false;
  let stopped = false;
  let wake = () => {};

  async function poll(changed: boolean): Promise<void> {
    const discover = names.length === 0 || performance.now() - discoveredAt > DISCOVERY_MS;
    try {
      const overview = await call('overview', discover ? {} : { channels: names });
      if (discover) discoveredAt = performance.now();
      names = overview.channels.map(({ name }) => name);
      if (!stopped) listener.onOverview(overview, changed);
    } catch (error) {
      if (!stopped) listener.onFailure(error as Error);
    }
  }

  async function loop(): Promise<void> {
    do {
      const changed = changePending;
      changePending = false;
      if (!document.hidden) await poll(changed);
      if (changePending) continue;
      await new Promise<void>((resolve) => {
        wake = resolve;
        setTimeout(resolve, INTERVAL_MS);
      });
    } while (!stopped);
  }

  const onVisibilityChange = () => wake();
  document.addEventListener('visibilitychange', onVisibilityChange);
  void loop();

  return {
    refreshAfterChange(): void {
      changePending = true;
      wake();
    },
    stop(): void {
      stopped = true;
      document.removeEventListener('visibilitychange', onVisibilityChange);
    },
  };
}
