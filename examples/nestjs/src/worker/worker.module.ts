import { Module } from '@nestjs/common';
import { DatabaseModule } from '../database.module.js';
import { QueueModule } from '../queue.module.js';
import { OrdersWorker } from './orders.worker.js';

@Module({ imports: [DatabaseModule, QueueModule], providers: [OrdersWorker] })
export class WorkerModule {}
