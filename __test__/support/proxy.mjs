import { once } from 'node:events';
import net from 'node:net';
import { afterAdapters } from './cleanup.mjs';

const LOOPBACK = '127.0.0.1';
const PIECES_PER_SECOND = 20;

/** One direction of a link. It keeps the order of data and of the half-close through stalls and delays. */
class Lane {
  #queue = [];
  #timer;
  #stalled = false;
  #freeAt = 0;
  bytesPerSecond = Infinity;

  constructor(from, to) {
    this.from = from;
    this.to = to;
    to.on('drain', () => this.#flush());
  }

  /** A null chunk is the half-close. */
  send(chunk, delayMs) {
    const pieceSize = this.bytesPerSecond / PIECES_PER_SECOND;
    let rest = chunk;
    do {
      const piece = rest?.subarray(0, pieceSize) ?? null;
      rest = rest?.subarray(pieceSize);
      this.#freeAt =
        Math.max(this.#freeAt, performance.now()) + ((piece?.length ?? 0) * 1000) / this.bytesPerSecond;
      this.#queue.push({ chunk: piece, dueAt: this.#freeAt + delayMs });
    } while (rest?.length > 0);
    this.#flush();
  }

  setStalled(stalled) {
    this.#stalled = stalled;
    this.#flush();
  }

  #flush() {
    clearTimeout(this.#timer);
    while (!this.#stalled && this.#queue.length > 0) {
      const wait = this.#queue[0].dueAt - performance.now();
      if (wait > 0) {
        this.#timer = setTimeout(() => this.#flush(), wait).unref();
        break;
      }
      const { chunk } = this.#queue.shift();
      if (chunk === null) this.to.end();
      else this.to.write(chunk);
    }
    if (this.#stalled || this.to.writableNeedDrain) this.from.pause();
    else this.from.resume();
  }
}

const NO_FAULTS = { refusing: false, stalled: false, swallowing: false, delayMs: 0, rates: {} };

/** A TCP proxy on loopback in front of one server, which damages the links that pass through it. */
class FaultyProxy {
  /** Connections accepted so far, refused ones included. */
  accepted = 0;
  #server = net.createServer({ allowHalfOpen: true, noDelay: true }, (client) => this.#accept(client));
  #links = new Set();
  #faults = { ...NO_FAULTS };
  #traps = new Set();
  #stallTrigger;
  #targetPort;

  /** Connections open now. */
  get connections() {
    return this.#links.size;
  }

  async listen(targetUrl) {
    const url = new URL(targetUrl);
    this.#targetPort = Number(url.port);
    await once(this.#server.listen(0, LOOPBACK), 'listening');
    this.port = this.#server.address().port;
    url.host = `${LOOPBACK}:${this.port}`;
    this.url = url.href;
  }

  /** Closes every open connection. New ones work. */
  cut() {
    for (const link of this.#links) this.#drop(link);
  }

  /** Closes every open connection, and each new one until `restore`. */
  refuse() {
    this.#faults.refusing = true;
    this.cut();
  }

  /** Holds all traffic, of new connections too, and delivers it at `restore`. */
  stall() {
    this.#faults.stalled = true;
    this.stallOpenLinks();
  }

  /** The same from when a request that matches has passed. Resolves then. */
  stallAfter(request) {
    return new Promise((resolve) => (this.#stallTrigger = { request, resolve }));
  }

  /** The same for the connections open now, as when a NAT forgets them. New ones work. */
  stallOpenLinks() {
    for (const link of this.#links) this.#setStalled(link, true);
  }

  /** The same for just those whose latest request matches. */
  stallLinksAfter(request) {
    for (const link of this.#links)
      if (request.test(link.latestRequest?.toString('latin1'))) this.#setStalled(link, true);
  }

  /** Commands run, but no reply arrives. `restore` closes the connections that missed one. */
  swallowReplies() {
    this.#faults.swallowing = true;
  }

  /** Holds each reply for this long. */
  delay(delayMs) {
    this.#faults.delayMs = delayMs;
  }

  /** Takes all that is sent at once, as a tunnel with large buffers does, and passes on so many bytes a second. */
  throttle({ requests, replies }) {
    this.#faults.rates = { requests, replies };
    for (const link of this.#links) this.#setRate(link);
  }

  /**
   * Loses one reply: the first that matches `reply`; with `request`, only after such a command on its connection.
   * That connection is then closed, or with `silently` stays open and answers nothing more.
   * Resolves once the reply is lost.
   */
  loseReply({ request, reply = /./s, silently = false }) {
    return new Promise((resolve) => this.#traps.add({ request, reply, silently, resolve, armed: new Set() }));
  }

  /** Lets the start of the first reply that matches through, and holds its rest until `restore`. */
  stallWithin(reply) {
    return new Promise((resolve) => this.#traps.add({ reply, resolve, stalls: true }));
  }

  /** Sends new connections to another server, as a changed DNS name does. */
  retarget(targetUrl) {
    this.#targetPort = Number(new URL(targetUrl).port);
  }

  /** Ends every fault. */
  restore() {
    this.#faults = { ...NO_FAULTS };
    this.#traps.clear();
    this.#stallTrigger = undefined;
    this.throttle({});
    for (const link of this.#links) {
      if (link.missedReply) this.#drop(link);
      else this.#setStalled(link, false);
    }
  }

  async close() {
    this.refuse();
    await new Promise((resolve) => this.#server.close(resolve));
  }

  #accept(client) {
    this.accepted += 1;
    if (this.#faults.refusing) {
      client.destroy();
      return;
    }
    const server = net.connect({
      host: LOOPBACK,
      port: this.#targetPort,
      allowHalfOpen: true,
      noDelay: true,
    });
    const link = { client, server, up: new Lane(client, server), down: new Lane(server, client) };
    this.#links.add(link);
    client.on('data', (chunk) => this.#onRequest(link, chunk));
    client.on('end', () => link.up.send(null, 0));
    server.on('data', (chunk) => this.#onReply(link, chunk));
    server.on('end', () => {
      if (!link.missedReply && !this.#faults.swallowing) link.down.send(null, this.#faults.delayMs);
      else link.missedReply = true;
    });
    for (const socket of [client, server]) {
      socket.on('error', () => this.#drop(link));
      socket.on('close', () => client.destroyed && server.destroyed && this.#links.delete(link));
    }
    this.#setRate(link);
    this.#setStalled(link, this.#faults.stalled);
  }

  #onRequest(link, chunk) {
    link.latestRequest = chunk;
    for (const trap of this.#traps) if (trap.request?.test(chunk.toString('latin1'))) trap.armed.add(link);
    link.up.send(chunk, 0);
    if (this.#stallTrigger?.request.test(chunk.toString('latin1'))) {
      this.stall();
      this.#stallTrigger.resolve();
    }
  }

  #onReply(link, chunk) {
    // Later replies stay lost too: TCP never delivers a stream with a gap in it.
    link.missedReply ||= this.#faults.swallowing;
    if (link.missedReply) return;
    const trap = [...this.#traps].find(
      ({ request, armed, reply }) => (!request || armed.has(link)) && reply.test(chunk.toString('latin1')),
    );
    if (!trap) {
      link.down.send(chunk, this.#faults.delayMs);
      return;
    }
    this.#traps.delete(trap);
    trap.resolve();
    if (trap.stalls) {
      link.down.send(chunk.subarray(0, 1), 0);
      link.down.setStalled(true);
      link.down.send(chunk.subarray(1), 0);
      return;
    }
    link.missedReply = true;
    if (!trap.silently) this.#drop(link);
  }

  #setRate({ up, down }) {
    up.bytesPerSecond = this.#faults.rates.requests ?? Infinity;
    down.bytesPerSecond = this.#faults.rates.replies ?? Infinity;
  }

  #setStalled(link, stalled) {
    link.up.setStalled(stalled);
    link.down.setStalled(stalled);
  }

  #drop(link) {
    this.#links.delete(link);
    link.client.destroy();
    link.server.destroy();
  }
}

/** Starts a proxy for the server at `targetUrl`. Its `url` is the same URL with the proxy's address. */
export async function startProxy(targetUrl) {
  const proxy = new FaultyProxy();
  await proxy.listen(targetUrl);
  return proxy;
}

/** The same for one test. Its faults end with the test, so that no adapter's `close` has to wait for them. */
export async function proxyForTest(t, targetUrl) {
  const proxy = await startProxy(targetUrl);
  t.after(() => proxy.restore());
  afterAdapters(t, () => proxy.close());
  return proxy;
}
