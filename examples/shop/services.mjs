// Stands for a payment provider, a warehouse and a file store. As real ones do, it acts once for each idempotency key,
// and gives a repeat the first answer. It prints what it does, one JSON text a line.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** @type {Map<unknown, string>} */
const idsByKey = new Map();

const server = createServer(async (request, response) => {
  const [action, key] = [request.url?.slice(1), request.headers['idempotency-key']];
  const details = Object(await json(request).catch(() => undefined));
  if (request.method !== 'POST' || !key) return response.writeHead(400).end('a POST with a key is expected');
  if (action === 'ship' && details.item === 'unicorn') return response.writeHead(422).end('out of stock');
  if (!idsByKey.has(key)) {
    const id = `${action}-${idsByKey.size + 1}`;
    idsByKey.set(key, id);
    console.log(JSON.stringify({ action, id, ...details }));
  }
  response.end(idsByKey.get(key));
});

server.listen(Number(process.env.PORT ?? 3001), '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}`);
});
