// How the page reaches the server that has served it.
import { originCookie } from '../origin-cookie';
import type { DashboardReply, DashboardRequest } from '../protocol';
import { Failure } from './reading/client';

export function post(request: DashboardRequest, signal: AbortSignal, headers?: object): Promise<Response> {
  // Each time, since the same host's other ports share it.
  document.cookie = `${originCookie(location.origin)}; SameSite=Strict; Max-Age=60`;
  return fetch(`${location.origin}${location.pathname}?part=api`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(request),
    redirect: 'manual',
    signal,
  });
}

export async function replyOf(response: Response): Promise<DashboardReply> {
  const reply = await response.json().catch(() => undefined);
  // An app whose session has ended may redirect to its login.
  if (response.type === 'opaqueredirect') throw new Failure('REFUSED');
  const status = `HTTP ${response.status}`;
  if ([401, 403].includes(response.status)) throw new Failure('REFUSED', reply?.error?.message ?? status);
  if (reply?.error?.code || (response.ok && reply)) return reply;
  throw new Failure('SERVER_ERROR', status);
}
