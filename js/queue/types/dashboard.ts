// The public types of the mounted dashboard. They name nothing of Node's, so that they need no @types/node.

/** Somebody who may use the dashboard. */
export interface DashboardUser {
  /** The name that changes are logged under. The client's address by default. */
  user?: string | number | null | undefined;
  /** The server refuses every change, and the page offers none. False by default. */
  readOnly?: boolean | undefined;
}

/** A falsy answer refuses the request. `true` is the same as `{}`. */
export type DashboardAccess = DashboardUser | boolean | '' | 0 | null | undefined;

export interface DashboardOptions<Request = any> {
  /** Asked for every request, with the object that the handler was given. A throw refuses it too. */
  authorize: (request: Request) => DashboardAccess | PromiseLike<DashboardAccess>;
}

/** Takes the request and response of `node:http` or Express, or the request and reply of Fastify. It never rejects. */
export type DashboardHandler<Request = any> = (request: Request, response: object) => Promise<void>;
