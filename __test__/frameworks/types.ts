// Only compiled: the handler fits each framework's own types, and `authorize` may name the framework's request.
import { createServer } from 'node:http';
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import express from 'express';
import Fastify from 'fastify';
import type { FastifyRequest } from 'fastify';

declare global {
  namespace Express {
    interface Request {
      user?: { email: string; isAdmin: boolean };
    }
  }
}

const queue = new RedisQueueAdapter();

express().use(
  '/admin/queues',
  queue.dashboard({
    authorize: (request) => request.user && { user: request.user.email, readOnly: !request.user.isAdmin },
  }),
);
createServer(queue.dashboard({ authorize: async ({ headers }) => headers.from && { user: headers.from } }));
Fastify().all('/admin/queues', queue.dashboard({ authorize: ({ ip }: FastifyRequest) => ({ user: ip }) }));

// @ts-expect-error
queue.dashboard({});
// @ts-expect-error
queue.dashboard({ authorize: () => ({ readonly: true }) });
// @ts-expect-error
express().use(queue.dashboard({ authorize: (request: express.Request) => request.user }));
// @ts-expect-error
createServer(queue.dashboard({ authorize: ({ ip }: FastifyRequest) => ({ user: ip }) }));
