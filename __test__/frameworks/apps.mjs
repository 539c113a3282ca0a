// An app in each framework, with a login and the dashboard at /admin/queues. Each resolves to its origin.
import 'reflect-metadata';
import { All, Controller, Module, Req, Res, UseGuards } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import cors from 'cors';
import express from 'express';
import express4 from 'express4';
import Fastify from 'fastify';
import { listen, userOf } from '../support/mounted.mjs';

export const PATH = '/admin/queues';

function inExpress(create, ...middleware) {
  return (t, dashboard) => {
    const app = create();
    app.use(...middleware, (request, _, next) => {
      request.user = userOf(request);
      next();
    });
    return listen(t, app.use(PATH, dashboard));
  };
}

function inHttp(t, dashboard) {
  return listen(t, (request, response) => {
    if (request.url.startsWith(PATH)) dashboard(Object.assign(request, { user: userOf(request) }), response);
    else response.writeHead(404).end();
  });
}

function inFastify(t, dashboard) {
  const app = Fastify({ forceCloseConnections: true });
  t.after(() => app.close());
  app.decorateRequest('user');
  app.addHook('preHandler', async (request) => void (request.user = userOf(request)));
  app.all(PATH, dashboard);
  app.all(`${PATH}/`, dashboard);
  return app.listen({ port: 0, host: '127.0.0.1' });
}

/** Decorators, as the compiler would call them. examples/nestjs has them as they are written. */
function inNest(createAdapter, paths) {
  return async (t, dashboard) => {
    class Queues {
      serve(request, response) {
        return dashboard(request, response);
      }
    }
    function canActivate(context) {
      const request = context.switchToHttp().getRequest();
      request.user = userOf(request);
      return true;
    }
    All(paths)(Queues.prototype, 'serve', Object.getOwnPropertyDescriptor(Queues.prototype, 'serve'));
    [Req(), Res()].forEach((decorate, at) => decorate(Queues.prototype, 'serve', at));
    UseGuards({ canActivate })(Queues);
    Controller(PATH)(Queues);
    class App {}
    Module({ controllers: [Queues] })(App);
    const app = await NestFactory.create(App, createAdapter(), {
      logger: false,
      forceCloseConnections: true,
    });
    t.after(() => app.close());
    await app.listen(0, '127.0.0.1');
    return app.getUrl();
  };
}

export const APPS = {
  'node:http': inHttp,
  Express: inExpress(express),
  'Express behind express.json': inExpress(express, express.json(), express.urlencoded()),
  'Express behind express.raw': inExpress(express, express.raw({ type: '*/*' })),
  'Express 4 behind express.text': inExpress(express4, express4.text({ type: '*/*' })),
  'Express 4 behind a parser of forms': inExpress(express4, express4.urlencoded({ extended: true })),
  Fastify: inFastify,
  'NestJS on Express': inNest(() => new ExpressAdapter()),
  'NestJS on Fastify': inNest(() => new FastifyAdapter(), ['', '*']),
};

/** It lets every origin send anything, with the user's cookies. */
export const withOpenCors = inExpress(express, cors({ origin: true, credentials: true }), express.json());
