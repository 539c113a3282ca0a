import { createHash, timingSafeEqual } from 'node:crypto';
import { Injectable, UnauthorizedException } from '@nestjs/common';
import type { CanActivate, ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';

export type StaffRequest = Request & { user?: { name: string; isAdmin: boolean } };

const STAFF = [
  { name: 'admin', isAdmin: true, password: process.env.ADMIN_PASSWORD },
  { name: 'support', isAdmin: false, password: process.env.SUPPORT_PASSWORD },
];

const digest = (text: string) => createHash('sha256').update(text).digest();

/** Stands in for your own login, with HTTP basic authentication. */
@Injectable()
export class StaffGuard implements CanActivate {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest<StaffRequest>();
    const given = digest(request.headers.authorization ?? '');
    const member = STAFF.find(({ name, password }) => {
      const expected = `Basic ${Buffer.from(`${name}:${password}`).toString('base64')}`;
      return password && timingSafeEqual(given, digest(expected));
    });
    if (!member) {
      context.switchToHttp().getResponse<Response>().setHeader('www-authenticate', 'Basic realm="Staff"');
      throw new UnauthorizedException();
    }
    request.user = { name: member.name, isAdmin: member.isAdmin };
    return true;
  }
}
