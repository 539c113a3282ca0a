// The plugin's HTTP actions, each behind a permission of its own.
import { callDashboard } from '../dashboard/actions';
import type { Sight } from '../dashboard/actions';
import { OPERATE } from '../queue/adapter';
import type { HostAction, HostApp, HostRequest } from './host';
import type { HostedQueue } from './hosted-queue';
import { RESOURCE, SETTINGS } from './names';

const WRITE = `pm.${SETTINGS}.write`;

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
        ? await callDashboard(queue[OPERATE], context.request.body, {
            by: userOf(context),
            sight,
            isReadOnly: isReadOnly(app, context),
          })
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
  app.acl.registerSnippet({ name: WRITE, actions: [] });
}

/**
 * The role editor stores only what a role is denied, so a new permission to read would go to roles that have been
 * denied the dashboard. Hence a role that has the dashboard is made read-only, by denying it `WRITE`.
 */
function isReadOnly({ acl }: HostApp, { state }: HostRequest): boolean {
  const roles = state?.currentRoles ?? (state?.currentRole ? [state.currentRole] : []);
  const admitted = roles.filter((role) => acl.can({ role, resource: RESOURCE, action: 'dashboard' }));
  const isDenied = (role: string): boolean => acl.getRole(role).effectiveSnippets().rejected.includes(WRITE);
  return admitted.length > 0 && admitted.every(isDenied);
}

/** A user may change their name, so the id goes with it. */
function userOf({ state, ip }: HostRequest): string {
  const user = state?.currentUser;
  if (!user) return `${ip ?? 'somebody'} (not signed in)`;
  return `user ${user.id} (${user.username || user.email || user.nickname || 'no name'})`;
}
