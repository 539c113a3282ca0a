import { Injectable, Logger } from '@nestjs/common';
import type { OnModuleInit } from '@nestjs/common';
import { PermanentError } from 'digiforce-plugin-queue-adapter-redis';
import { Database } from '../database.module.js';
import { QueueService } from '../queue.module.js';

@Injectable()
export class OrdersWorker implements OnModuleInit {
  private readonly logger = new Logger(OrdersWorker.name);

  constructor(
    private readonly database: Database,
    private readonly queue: QueueService,
  ) {}

  onModuleInit() {
    this.queue.payments.subscribe({ concurrency: 5, process: ({ orderId }) => this.pay(orderId) });
    this.queue.receipts.subscribe({
      process: ({ orderId, email }) => this.logger.log(`Sent the receipt for order ${orderId} to ${email}`),
    });
  }

  private async pay(orderId: number) {
    const { rows } = await this.database.query('SELECT email FROM orders WHERE id = $1', [orderId]);
    if (rows.length === 0) throw new PermanentError(`there is no order ${orderId}`);
    // A real service calls its payment provider here, with the order's id as the idempotency key.
    await this.database.query(`UPDATE orders SET state = 'paid' WHERE id = $1`, [orderId]);
    await this.queue.receipts.publish({ orderId, email: rows[0].email });
  }
}
