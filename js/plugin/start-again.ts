// A host whose start has failed answers 503 for good. So when only Redis was missing, it is started again.
import { RedisQueueAdapter } from '../queue/adapter';
import { now, setTimer } from '../queue/guest/clock';
import type { QueueError } from '../queue/errors';
import type { Logger } from '../queue/types/adapter';
import { isServer, listenFirst } from './host';
import type { HostApp } from './host';

const PAUSE_MS = 1000;
const MAX_PAUSE_MS = 60_000;

/** Any other cause, such as a wrong password, does not pass by itself. */
const mayPass = (error: unknown) => (error as QueueError | undefined)?.code === 'CONNECTION_FAILED';

export function startAgainWithRedis(app: HostApp, cause: unknown, log: Required<Logger>): void {
  if (!mayPass(cause) || !isServer()) return;
  log.warn('redis queue starts the app again as soon as Redis answers');
  const scout = new RedisQueueAdapter({ connectionRetryMaxAttempts: 0, logger: {} });
  let isStopped = false;
  listenFirst(app, 'beforeStop', () => {
    isStopped = true;
    return scout.close();
  });

  let pauseMs = PAUSE_MS;
  async function look(): Promise<void> {
    if (isStopped) return;
    const failure = await scout.connect().catch((error: unknown) => error);
    await scout.close();
    if (!isStopped && !mayPass(failure)) {
      // After a command that has failed, the host follows this one with a restart, which stops the looking.
      await app.runCommand('start');
      // Or it has logged why not, as when its database is down too.
      pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS);
    }
    setTimer(now() + pauseMs, look);
  }
  setTimer(now() + pauseMs, look);
}
