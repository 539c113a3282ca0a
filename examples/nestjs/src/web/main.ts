// The web app. It takes orders at POST /orders, and has the dashboard at /admin/queues.
import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { WebModule } from './web.module.js';

const app = await NestFactory.create(WebModule);
app.enableShutdownHooks();
await app.listen(process.env.PORT ?? 3000, process.env.HOST ?? '127.0.0.1');
Logger.log(`Listening on ${await app.getUrl()}`);
