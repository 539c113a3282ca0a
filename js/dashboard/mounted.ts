// The dashboard of `queue.dashboard()`: a handler in the user's server, for whoever their `authorize` lets in.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { QueueError } from '../queue/errors';
import type { Operate } from '../queue/native/calls';
import type { Log } from '../queue/report/logger';
import type { DashboardHandler, DashboardOptions, DashboardUser } from '../queue/types/dashboard';
import { checkKeys } from '../queue/values/known-keys';
import { summarizeThrown } from '../queue/values/thrown';
import { Refusal } from './refusal';
import { isJson } from './request-checks';
import { byAddress, createResponder, file, partInQuery } from './server';
import type { Exchange, Visitor } from './server';

/** Fastify's request and reply wrap Node's. */
interface Wrapper {
  raw?: object;
  hijack?(): unknown;
}

export function mountedDashboard<Request>(
  operate: Operate,
  log: Log,
  options: DashboardOptions<Request>,
): DashboardHandler<Request> {
  if (typeof options?.authorize !== 'function') {
    throw new QueueError(
      'INVALID_OPTION',
      'the dashboard needs { authorize }, a function that gives { user, readOnly } for a request, or false',
    );
  }
  checkKeys(options, ['authorize'], "the dashboard's options");

  async function ask(request: Request): Promise<unknown> {
    try {
      return await options.authorize(request);
    } catch (thrown) {
      log.write(
        'warn',
        'authorize',
        `the dashboard refused a request: authorize threw: ${summarizeThrown(thrown)}`,
      );
      return false;
    }
  }

  const respond = createResponder(operate, {
    parts: { page: file('mounted.html', 'text/html') },
    partOf: partInQuery,
    async admit({ request, given }) {
      const answer = await ask(given as Request);
      if (!answer) throw new Refusal(403, 'You may not use this dashboard.');
      if (request.method === 'POST' && !isJson(request.headers)) {
        throw new Refusal(415, 'The Content-Type must be application/json.');
      }
      try {
        return visitorOf(answer, request);
      } catch (error) {
        const mistake = `authorize gave a wrong answer: ${(error as Error).message}`;
        log.write('error', 'authorize answer', `the dashboard refused a request: ${mistake}`);
        throw new Refusal(500, mistake);
      }
    },
  });
  return (request, response) => respond(exchangeOf(request as object, response));
}

/** A misspelt `readOnly` must not allow changes. */
function visitorOf(answer: unknown, request: IncomingMessage): Visitor {
  if (answer !== true) checkKeys(answer, ['user', 'readOnly'], 'it');
  const { user, readOnly = false } = answer as DashboardUser;
  if (typeof readOnly !== 'boolean') throw new TypeError('readOnly must be true or false');
  const name = user ?? '';
  if (typeof name !== 'string' && typeof name !== 'number') {
    throw new TypeError('user must be a string or a number');
  }
  return { by: String(name) || byAddress(request), isReadOnly: readOnly };
}

function exchangeOf(given: Wrapper, reply: Wrapper): Exchange {
  const isWrapped = typeof reply.hijack === 'function';
  reply.hijack?.();
  const [request, response] = isWrapped ? [given.raw, reply.raw] : [given, reply];
  return { request: request as IncomingMessage, response: response as ServerResponse, given };
}
