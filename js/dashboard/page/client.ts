import type { Action, Actions, DashboardReply, DashboardRequest } from '../protocol';

export type Send = (request: DashboardRequest) => Promise<DashboardReply>;

export type Call = <Name extends Action>(
  action: Name,
  params: Actions[Name]['params'],
) => Promise<Actions[Name]['result']>;

/** The server answered, and the answer is no. */
export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function createCall(send: Send): Call {
  return async (action, params) => {
    const reply = await send({ action, ...params } as DashboardRequest);
    if ('error' in reply) throw new Refusal(reply.error.code, reply.error.message);
    return reply.result as Actions[typeof action]['result'];
  };
}
