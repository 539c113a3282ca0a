// Tells how fast the machine is, with none of the queue's code: a worker beats after each PING on its own link.
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export const BEAT_MS = 25;

function pinger(url) {
  const { hostname, port } = new URL(url);
  let socket;
  let answer;
  return () =>
    new Promise((resolve) => {
      answer = resolve;
      socket ??= connect(port, hostname)
        .on('data', (reply) => answer(reply.includes('PONG')))
        .on('error', () => {})
        .on('close', () => {
          socket = undefined;
          answer(false);
        });
      socket.write('PING\r\n');
    });
}

/** Sentinel and Cluster have no one address, so there a beat only shows that the process runs. */
export async function keepBeating(url, beat) {
  const ping = url.startsWith('redis://') ? pinger(url) : () => true;
  for (;;) {
    if (await ping()) beat();
    await sleep(BEAT_MS);
  }
}
