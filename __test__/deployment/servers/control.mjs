// Tries a deployment with node-redis, which the original adapter connects through, and then with this package.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { createClient } from 'redis';
import { afterAdapters } from '../../support/cleanup.mjs';
import { queueError } from '../../support/queue.mjs';
import { refused, roundTrip } from './connecting.mjs';

// Never connected. A copy of it costs far less than `createClient`.
const template = createClient();

/** node-redis's form of the adapter's options. */
function clientOptions({ url, tls, family, credentials }) {
  return {
    url,
    socket: { ...tls, family, reconnectStrategy: false, connectTimeout: 30_000 },
    ...(credentials && { credentialsProvider: { type: 'async-credentials-provider', credentials } }),
  };
}

/** Resolves with `reached` if a node-redis client can write, and else with its error's message. */
export async function outcomeOf(client) {
  client.on('error', () => {});
  try {
    await client.connect();
    await client.set('control', '1');
    return 'reached';
  } catch (error) {
    return error.message;
  } finally {
    if (client.isOpen) await client.destroy();
  }
}

export function tryControl(options) {
  return outcomeOf(template.duplicate(clientOptions(options)));
}

export async function bothReach(t, options) {
  assert.equal(await tryControl(options), 'reached');
  return roundTrip(t, options);
}

export async function bothRefuse(t, options, code, ...patterns) {
  assert.notEqual(await tryControl(options), 'reached');
  return refused(t, options, queueError(code, ...patterns));
}

/**
 * A port of the test's own that leads to another on loopback, as a provider's proxy or a NAT does.
 * With `tls` it ends TLS, and shows certificates that Redis would not load. `alter` changes what comes back.
 * A new `target` holds for later connections.
 */
export async function startFront(
  t,
  target,
  { tls, alter = (bytes) => bytes, host = '127.0.0.1', port = 0 } = {},
) {
  const front = { port, target, connections: 0, servernames: new Set() };
  const sockets = new Set();
  const forward = (client) => {
    front.connections++;
    front.servernames.add(client.servername);
    const server = connect(front.target, '127.0.0.1');
    client.pipe(server);
    server.on('data', (bytes) => client.write(alter(bytes)));
    for (const [one, other] of [
      [client, server],
      [server, client],
    ]) {
      sockets.add(one.setNoDelay());
      one.on('error', () => {}).on('close', () => other.end());
    }
  };
  const listener = tls
    ? createTlsServer({ ciphers: 'DEFAULT:@SECLEVEL=0', ...tls }, forward)
    : createServer(forward);
  await once(listener.listen(port, host), 'listening');
  const close = () => {
    listener.close();
    sockets.forEach((socket) => socket.destroy());
  };
  afterAdapters(t, close);
  return Object.assign(front, { port: listener.address().port });
}
