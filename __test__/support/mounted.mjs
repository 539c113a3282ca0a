// What the tests of a mounted dashboard share.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { text } from 'node:stream/consumers';

const USERS = {
  admin: { email: 'admin@example.com', isAdmin: true },
  support: { email: 'support@example.com', isAdmin: false },
};

/** An app's own login: the cookie `login` names the user. */
export const userOf = ({ headers }) => USERS[/(?:^|; )login=(\w+)/.exec(headers.cookie ?? '')?.[1]];

/** For an app that has put the user on the request. */
export const authorize = ({ user }) => user && { user: user.email, readOnly: !user.isAdmin };

/** Serves on loopback until the test ends, and gives the origin. */
export async function listen(t, handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Not `fetch`, which would not send our `Host` and `Sec-Fetch-Site`. A `body` makes it a POST of JSON. */
export async function send(url, { as, body, headers, method = body ? 'POST' : 'GET' } = {}) {
  const all = {
    ...(as && { cookie: `login=${as}` }),
    ...(body && { 'content-type': 'application/json' }),
    ...headers,
  };
  const sent = request(url, { method, headers: all, agent: false });
  const [response] = await once(sent.end(typeof body === 'object' ? JSON.stringify(body) : body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

/** Resolves to `{ result }` or `{ error }`. */
export async function ask(url, as, body) {
  return JSON.parse((await send(`${url}?part=api`, { as, body })).body);
}

/** Gives the page's window the cookie of a login. */
export async function signIn(page, url, as) {
  const cookie = { name: 'login', value: as, domain: new URL(url).hostname, path: '/' };
  await page.context().addCookies([cookie]);
}
