import { BadRequestException, Body, Controller, Post } from '@nestjs/common';
import { Database } from '../database.module.js';
import { QueueService } from '../queue.module.js';

@Controller('orders')
export class OrdersController {
  constructor(
    private readonly database: Database,
    private readonly queue: QueueService,
  ) {}

  @Post()
  async create(@Body('email') email: unknown) {
    if (typeof email !== 'string') throw new BadRequestException('email must be a string');
    const { rows } = await this.database.query('INSERT INTO orders (email) VALUES ($1) RETURNING id', [
      email,
    ]);
    const orderId: number = rows[0].id;
    await this.queue.payments.publish({ orderId });
    return { orderId };
  }
}
