import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { IncomingMessage, OutgoingHttpHeaders, Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { RedisQueueAdapter } from '../queue/adapter';
import type { QueueError } from '../queue/errors';
import { hasToken, isCrossOrigin, isLoopback, namesLoopback } from './request-checks';
import { callDashboard } from './actions';

interface Reply {
  status: number;
  type: string;
  body: string | Buffer;
  headers?: OutgoingHttpHeaders;
}

interface Route {
  method: 'GET' | 'POST';
  /** The page's own files hold no data, and must load before it can ask for the token. */
  public?: true;
  answer(request: IncomingMessage): Reply | Promise<Reply>;
}

const MAX_BODY_BYTES = 1024 * 1024;

const SECURITY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/** The standalone dashboard: its page, `POST /api` and `GET /metrics`. */
export function createDashboardServer(queue: RedisQueueAdapter, token: string, isReadOnly: boolean): Server {
  const routes = new Map<string, Route>([
    ['/', asset('index.html', 'text/html')],
    ['/page.js', asset('page.js', 'text/javascript')],
    ['/page.css', asset('page.css', 'text/css')],
    ['/icon.svg', asset('icon.svg', 'image/svg+xml')],
    ['/api', { method: 'POST', answer: (request) => answerApi(queue, request, isReadOnly) }],
    ['/metrics', { method: 'GET', answer: () => answerMetrics(queue) }],
  ]);
  let loopbackOnly = true;

  async function answer(request: IncomingMessage): Promise<Reply> {
    const { headers, method, url = '' } = request;
    if (loopbackOnly && !namesLoopback(headers)) {
      return refusal(403, 'FORBIDDEN', 'The Host header must be localhost or a loopback address.');
    }
    const route = routes.get(url.replace(/\?.*/, ''));
    if (!route) return refusal(404, 'NOT_FOUND', 'There is no such page.');
    if (!route.public && isCrossOrigin(headers)) {
      return refusal(403, 'FORBIDDEN', 'Requests from other origins are refused.');
    }
    if (method !== route.method) {
      return refusal(405, 'METHOD_NOT_ALLOWED', `Use ${route.method}.`, { allow: route.method });
    }
    if (!route.public && !hasToken(headers, token)) {
      return refusal(401, 'UNAUTHORIZED', 'The token is missing or wrong.', { 'www-authenticate': 'Bearer' });
    }
    return route.answer(request);
  }

  const server = createServer(async (request, response) => {
    const reply = await answer(request).catch((error: Error) => refusal(500, 'INTERNAL', error.message));
    const type = `${reply.type}; charset=utf-8`;
    response.writeHead(reply.status, { ...SECURITY_HEADERS, ...reply.headers, 'content-type': type });
    response.end(reply.body);
  });
  return server.on('listening', () => (loopbackOnly = isLoopback((server.address() as AddressInfo).address)));
}

function asset(name: string, type: string): Route {
  const body = readFileSync(join(__dirname, 'dashboard', name));
  return { method: 'GET', public: true, answer: () => ({ status: 200, type, body }) };
}

async function answerApi(
  queue: RedisQueueAdapter,
  request: IncomingMessage,
  isReadOnly: boolean,
): Promise<Reply> {
  // A client can write any X-Forwarded-For, so that is not taken.
  const by = `${request.socket.remoteAddress} (dashboard)`;
  const length = request.headers['content-length'];
  if (length === undefined) return refusal(411, 'INVALID_ARGUMENT', 'The request needs a Content-Length.');
  if (Number(length) > MAX_BODY_BYTES) return refusal(413, 'INVALID_ARGUMENT', 'The request is over 1 MiB.');
  const body = await json(request).catch(() => undefined);
  if (body === undefined) return refusal(400, 'INVALID_ARGUMENT', 'The request is not JSON.');
  const reply = await callDashboard(queue, body, { by, sight: () => 'all', isReadOnly });
  return { status: 200, type: 'application/json', body: JSON.stringify(reply) };
}

async function answerMetrics(queue: RedisQueueAdapter): Promise<Reply> {
  // With Redis down, the scrape must still succeed: it is what reports `digiforce_queue_up 0`.
  const channels = await queue.channels().catch((error: QueueError) => {
    if (error.code === 'UNAVAILABLE') return [];
    throw error;
  });
  return { status: 200, type: 'text/plain; version=0.0.4', body: await queue.metrics(channels) };
}

function refusal(status: number, code: string, message: string, headers?: OutgoingHttpHeaders): Reply {
  return { status, type: 'application/json', body: JSON.stringify({ error: { code, message } }), headers };
}
