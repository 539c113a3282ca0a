// A process that holds every reply from Redis for a fixed time. Node's timers are too coarse for one
// millisecond, and spinning would take a core from the contender, so it naps in the kernel between polls.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { serve } from './child.mjs';
import { now } from './numbers.mjs';

const NAP_MS = 0.05;
const neverNotified = new Int32Array(new SharedArrayBuffer(4));

/** @type {{ due: number, deliver: () => void }[]} */
const held = [];

function deliverDue() {
  while (held.length > 0 && held[0].due <= now()) held.shift()?.deliver();
  if (held.length === 0) return;
  Atomics.wait(neverNotified, 0, 0, Math.min(NAP_MS, held[0].due - now()));
  setImmediate(deliverDue);
}

export const functions = {
  /** @param {{ port: number, delayMs: number }} target */
  async listen({ port, delayMs }) {
    /** @param {() => void} deliver */
    const hold = (deliver) => {
      if (held.push({ due: now() + delayMs, deliver }) === 1) setImmediate(deliverDue);
    };
    const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
      const redis = connect({ host: '127.0.0.1', port, noDelay: true, allowHalfOpen: true });
      client.pipe(redis);
      redis.on('data', (chunk) => hold(() => client.write(chunk)));
      redis.on('end', () => hold(() => client.end()));
      client.on('error', () => redis.destroy());
      redis.on('error', () => client.destroy());
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return /** @type {import('node:net').AddressInfo} */ (server.address()).port;
  },
};

serve(functions);
