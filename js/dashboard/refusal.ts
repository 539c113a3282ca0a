const CODES = {
  400: 'INVALID_ARGUMENT',
  401: 'UNAUTHORIZED',
  403: 'FORBIDDEN',
  404: 'NOT_FOUND',
  405: 'METHOD_NOT_ALLOWED',
  413: 'INVALID_ARGUMENT',
  415: 'INVALID_ARGUMENT',
  500: 'INTERNAL',
};

/** Thrown to end a request. It is the response. */
export class Refusal extends Error {
  readonly type = 'application/json';

  constructor(
    readonly status: keyof typeof CODES,
    message: string,
    readonly headers: Record<string, string> = {},
  ) {
    super(message);
  }

  get body(): string {
    return JSON.stringify({ error: { code: CODES[this.status], message: this.message } });
  }
}
