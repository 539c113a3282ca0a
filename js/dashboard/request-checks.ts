// Checks where a request comes from. What its sender may then do is decided in actions.ts.
import type { IncomingHttpHeaders } from 'node:http';
import { originCookie } from './origin-cookie';

/** Browsers say where a request comes from. Other clients, such as Prometheus, send neither header. */
export function isCrossOrigin(headers: IncomingHttpHeaders): boolean {
  // Preferred to `Origin`, because it stays right behind a proxy that rewrites `Host`.
  const site = headers['sec-fetch-site'];
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  const { origin, host, cookie = '' } = headers;
  if (origin === undefined || origin === `http://${host}` || origin === `https://${host}`) return false;
  return !cookie.split(/; */).includes(originCookie(origin));
}

/** Another origin can not send this type without asking first, whatever headers a proxy has dropped. */
export function isJson({ 'content-type': type = '' }: IncomingHttpHeaders): boolean {
  return /^application\/json\s*(;|$)/i.test(type);
}
