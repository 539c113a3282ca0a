/**
 * Over plain HTTP a browser sends no `Sec-Fetch-Site`, and behind a proxy that rewrites `Host` the server does not
 * know its own name. So the page states its origin in a cookie, which no other site can set.
 */
export function originCookie(origin: string): string {
  return `digiforce-queue-origin=${encodeURIComponent(origin)}`;
}
