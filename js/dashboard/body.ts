import type { IncomingMessage } from 'node:http';
import { Refusal } from './refusal';

const MAX_BYTES = 1024 * 1024;

/** A body parser that has read the request leaves what it made of it in `body`: JSON's value, text or bytes. */
export async function readJson(request: IncomingMessage, given: { body?: unknown }): Promise<unknown> {
  const body = request.readableEnded ? given.body : await readBytes(request);
  if (body === undefined) {
    throw new Refusal(
      500,
      'Something has read the body, and left no request.body. In Fastify, give the dashboard the request, not request.raw.',
    );
  }
  if (typeof body !== 'string' && !Buffer.isBuffer(body)) return body;
  try {
    return JSON.parse(body.toString());
  } catch {
    throw new Refusal(400, 'The request is not JSON.');
  }
}

/** A proxy may send it in chunks, with no Content-Length. */
async function readBytes(request: IncomingMessage): Promise<Buffer> {
  const tooLarge = () => new Refusal(413, 'The request is over 1 MiB.');
  if (Number(request.headers['content-length']) > MAX_BYTES) throw tooLarge();
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of request) {
    length += chunk.length;
    // The rest is read too, or the connection would end before the refusal.
    if (length <= MAX_BYTES) chunks.push(Buffer.from(chunk));
  }
  if (length > MAX_BYTES) throw tooLarge();
  return Buffer.concat(chunks);
}
