// The plugin's HTTP actions, each behind a permission of its own.
import { callDashboard } from '../dashboard/actions';
import type { Sight } from '../dashboard/actions';
import type { HostAction, HostApp, HostRequest } from './host';
import type { HostedQueue } from './hosted-queue';
import { RESOURCE, SETTINGS } from './names';

const SWITCHED_OFF =
  'The Redis queue is off: set QUEUE_ADAPTER=redis and QUEUE_ADAPTER_REDIS_URL, and restart.';

export function defineRoutes(app: HostApp, hosted: HostedQueue | undefined): void {
  const queue = hosted?.adapter;

  /** Sub-apps share a Redis, but not their administrators, and a shared channel holds every app's messages. */
  function sight(channel: string): Sight {
    if (app.name === 'main' || channel.startsWith(`${app.name}.`)) return 'all';
    return hosted?.isShared(channel) ? 'counts' : 'none';
  }

  const actions: Record<string, HostAction> = {
    async dashboard(context, next) {
      if (context.method !== 'POST') context.throw(405, 'Use POST');
      context.body = queue
        ? await callDashboard(queue, context.request.body, { by: userOf(context), sight })
        : { error: { code: 'NOT_CONNECTED', message: SWITCHED_OFF, switchedOff: true } };
      await next();
    },

    async metrics(context, next) {
      if (!queue) return context.throw(404, SWITCHED_OFF);
      context.withoutDataWrapping = true;
      context.type = 'text/plain; version=0.0.4; charset=utf-8';
      context.body = await queue.metrics();
      await next();
    },
  };

  app.resourceManager.define({ name: RESOURCE, actions, only: Object.keys(actions) });
  for (const action of Object.keys(actions)) {
    app.acl.registerSnippet({ name: `pm.${SETTINGS}.${action}`, actions: [`${RESOURCE}:${action}`] });
  }
}

/** A user may change their name, so the id goes with it. */
function userOf({ state, ip }: HostRequest): string {
  const user = state?.currentUser;
  if (!user) return `${ip ?? 'somebody'} (not signed in)`;
  return `user ${user.id} (${user.username || user.email || user.nickname || 'no name'})`;
}
