// The dashboard's HTTP server. Who may use it is left to a `Door`: standalone.ts has one, and mounted.ts the other.
// The page names its parts in the query, as `?part=api`, so it works at any path without knowing which.
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import type { Operate } from '../queue/native/calls';
import { callDashboard } from './actions';
import type { Asker } from './actions';
import { readJson } from './body';
import { Refusal } from './refusal';
import { isCrossOrigin } from './request-checks';

/** One request. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** The request as a framework has it, with the user and the parsed body. Often it is the same object. */
  given: object;
}

export type Visitor = Omit<Asker, 'sight'>;

export interface Content {
  type: string;
  body: string | Buffer;
}

export interface Part {
  method: 'GET' | 'POST';
  /** The page's own files hold no data, so a link from another site may lead to them. */
  isFile?: true;
  answer(exchange: Exchange, visitor: Visitor): Content | Promise<Content>;
}

export interface Door {
  /** The parts that only this door has, `page` among them. */
  parts: Record<string, Part>;
  /** The name of the part that is asked for. */
  partOf(request: IncomingMessage): string;
  /** Throws a `Refusal` for somebody who may not have the part. */
  admit(exchange: Exchange, part: Part): Visitor | Promise<Visitor>;
}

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

/** Gives the function that answers a request, which never rejects. */
export function createResponder(operate: Operate, door: Door): (exchange: Exchange) => Promise<void> {
  const parts = new Map<string, Part>([
    ['script', file('page.js', 'text/javascript')],
    ['styles', file('page.css', 'text/css')],
    ['icon', file('icon.svg', 'image/svg+xml')],
    ['api', api(operate)],
    ...Object.entries(door.parts),
  ]);

  async function answer(exchange: Exchange): Promise<Content> {
    const { request } = exchange;
    const part = parts.get(door.partOf(request));
    if (!part) throw new Refusal(404, 'There is no such page.');
    if (!part.isFile && isCrossOrigin(request.headers)) {
      throw new Refusal(403, 'Requests from other origins are refused.');
    }
    const visitor = await door.admit(exchange, part);
    const method = request.method === 'HEAD' ? 'GET' : request.method;
    if (method !== part.method) throw new Refusal(405, `Use ${part.method}.`, { allow: part.method });
    return part.answer(exchange, visitor);
  }

  return async (exchange) => {
    const { status, type, body, headers } = await answer(exchange).then(
      (content) => ({ ...content, status: 200, headers: {} }),
      (error: Error) => (error instanceof Refusal ? error : new Refusal(500, error.message)),
    );
    const { response } = exchange;
    // The app may have answered meanwhile, with its login or a timeout.
    if (response.headersSent) return;
    response.writeHead(status, { ...SECURITY_HEADERS, ...headers, 'content-type': `${type}; charset=utf-8` });
    response.end(body);
  };
}

export function partInQuery({ url = '' }: IncomingMessage): string {
  return new URLSearchParams(/\?.*/s.exec(url)?.[0]).get('part') ?? 'page';
}

/** It is read when it is first asked for. */
export function file(name: string, type: string): Part {
  let body: Buffer | undefined;
  const read = (): Buffer => (body ??= readFileSync(join(__dirname, 'dashboard', name)));
  return { method: 'GET', isFile: true, answer: () => ({ type, body: read() }) };
}

/** A client can write any X-Forwarded-For, so that is not taken. */
export function byAddress({ socket }: IncomingMessage): string {
  return `${socket.remoteAddress} (dashboard)`;
}

function api(operate: Operate): Part {
  return {
    method: 'POST',
    async answer({ request, given }, visitor) {
      const asker: Asker = { ...visitor, sight: () => 'all' };
      const reply = await callDashboard(operate, await readJson(request, given), asker);
      return { type: 'application/json', body: JSON.stringify(reply) };
    },
  };
}
