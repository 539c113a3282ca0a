import { Module } from '@nestjs/common';
import { DatabaseModule } from '../database.module.js';
import { QueueModule } from '../queue.module.js';
import { OrdersController } from './orders.controller.js';
import { QueuesController } from './queues.controller.js';

@Module({ imports: [DatabaseModule, QueueModule], controllers: [OrdersController, QueuesController] })
export class WebModule {}
