import { Injectable, Logger, Module } from '@nestjs/common';
import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import pg from 'pg';

@Injectable()
export class Database extends pg.Pool implements OnModuleInit, OnApplicationShutdown {
  private readonly logger = new Logger(Database.name);

  constructor() {
    super({ connectionString: process.env.DATABASE_URL });
    this.on('error', (error) => this.logger.error(error.message));
  }

  /** In place of migrations. The lock lets several processes start at once. */
  async onModuleInit() {
    await this.query(`
      SELECT pg_advisory_xact_lock(1);
      CREATE TABLE IF NOT EXISTS orders (id serial PRIMARY KEY, email text NOT NULL, state text NOT NULL DEFAULT 'new')
    `);
  }

  /** Not in `onModuleDestroy`, where the order of the modules would decide whether the queue had drained. */
  onApplicationShutdown() {
    this.logger.log('Closing the pool');
    return this.end();
  }
}

@Module({ providers: [Database], exports: [Database] })
export class DatabaseModule {}
