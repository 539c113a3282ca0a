import { All, Controller, Req, Res, UseGuards } from '@nestjs/common';
import type { DashboardHandler } from 'digiforce-plugin-queue-adapter-redis';
import type { Response } from 'express';
import { QueueService } from '../queue.module.js';
import { StaffGuard } from './staff.guard.js';
import type { StaffRequest } from './staff.guard.js';

@Controller('admin/queues')
@UseGuards(StaffGuard)
export class QueuesController {
  private readonly dashboard: DashboardHandler<StaffRequest>;

  constructor(queue: QueueService) {
    this.dashboard = queue.adapter.dashboard({
      authorize: ({ user }) => user && { user: user.name, readOnly: !user.isAdmin },
    });
  }

  @All()
  serve(@Req() request: StaffRequest, @Res() response: Response) {
    return this.dashboard(request, response);
  }
}
