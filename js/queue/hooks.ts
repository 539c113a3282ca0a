import type { CredentialsCallback } from './credentials';
import type { Listeners } from './report/listeners';
import type { Log } from './report/logger';
import type { Telemetry } from './report/telemetry';
import type { SelfWaitGuard } from './run/self-wait';
import type { Middleware } from './types/adapter';

/** What an adapter has for all its sessions, most of it given by the user. */
export interface Hooks {
  /** Tells its Redis, as `Identity` has it. */
  place: string;
  log: Log;
  selfWait: SelfWaitGuard;
  telemetry: Telemetry | undefined;
  listeners: Listeners;
  middleware: Middleware[];
  credentials: CredentialsCallback;
}
