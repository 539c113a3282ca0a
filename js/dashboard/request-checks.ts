// Checks where a request comes from. What its sender may then do is decided in actions.ts.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

/** A site that points its own DNS name at 127.0.0.1 passes for same-origin, but its name shows in `Host`. */
export function namesLoopback({ host = '' }: IncomingHttpHeaders): boolean {
  return isLoopback(host.replace(/:\d+$/, ''));
}

/** Browsers say where a request comes from. Other clients, such as Prometheus, send neither header. */
export function isCrossOrigin(headers: IncomingHttpHeaders): boolean {
  // Preferred to `Origin`, because it stays right behind a proxy that rewrites `Host`.
  const site = headers['sec-fetch-site'];
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  const { origin, host } = headers;
  return origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`;
}

export function hasToken({ authorization = '' }: IncomingHttpHeaders, token: string): boolean {
  const [, given = ''] = /^Bearer +(.+)$/i.exec(authorization) ?? [];
  return timingSafeEqual(digest(given), digest(token));
}

// timingSafeEqual needs equal lengths.
function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
