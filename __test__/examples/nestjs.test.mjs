// examples/nestjs, compiled and run as a web app and workers, on Redis and PostgreSQL.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { root } from '../../scripts/paths.mjs';
import { startPostgres } from '../digiforce/host/postgres.mjs';
import { browserForFile, CHROMIUM, openPage } from '../support/browser.mjs';
import { send } from '../support/mounted.mjs';
import { run, startProgram } from '../support/processes.mjs';
import { connectQueue } from '../support/queue.mjs';
import { redisForFile } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const example = join(root, 'examples/nestjs');
const { Client } = createRequire(join(example, 'package.json'))('pg');

await run(example, process.execPath, ['node_modules/typescript/bin/tsc']);
const [redis, postgres, browser] = await Promise.all([redisForFile(), startPostgres(), browserForFile()]);
const env = {
  DATABASE_URL: `postgres://postgres@127.0.0.1:${postgres.port}/postgres`,
  PORT: '0',
  ADMIN_PASSWORD: 'of the admin',
  SUPPORT_PASSWORD: 'of support',
  NO_COLOR: '1',
};
after(() => postgres.dispose());

/** Runs before the worker's main file. */
const REVERSE_MODULES = `
  import { WorkerModule } from '${new URL('../../examples/nestjs/dist/worker/worker.module.js', import.meta.url)}';
  Reflect.getMetadata('imports', WorkerModule).reverse();`;

async function start(t, name, isReady, flags = []) {
  const args = [...flags, `dist/${name}/main.js`];
  const running = startProgram(process.execPath, args, { cwd: example, url: redis.url, env });
  t.after(() => running.child.kill('SIGKILL'));
  running.says = (pattern) =>
    until(
      () => pattern.exec(running.stdout),
      () => `${pattern} in: ${running.stdout}${running.stderr}`,
      { timeout: 60_000 },
    );
  return Object.assign(running, { ready: await running.says(isReady) });
}

const startWorker = (t, flags) => start(t, 'worker', /Working/, flags);
const web = await start({ after }, 'web', /Listening on (\S+)\n/);
const origin = web.ready[1];

async function order(email) {
  return JSON.parse((await send(`${origin}/orders`, { body: { email } })).body).orderId;
}

const loginOf = (name) => ({
  authorization: `Basic ${Buffer.from(`${name}:${env[`${name.toUpperCase()}_PASSWORD`]}`).toString('base64')}`,
});

const firstModules = new Set();

for (const [name, flags] of Object.entries({
  'as they are listed': [],
  reversed: ['--import', `data:text/javascript,${encodeURIComponent(REVERSE_MODULES)}`],
})) {
  test(`a job that runs at SIGTERM keeps its database, with the modules ${name}`, async (t) => {
    const queue = await connectQueue(t, { url: redis.url });
    const database = new Client(env.DATABASE_URL);
    await database.connect();
    t.after(() => database.end());
    await queue.channel('receipts').clear();
    const orderId = await order('ops@example.com');

    // The job's first query waits for this lock, so it asks for its second only after the signal.
    await database.query('BEGIN; LOCK TABLE orders');
    const worker = await startWorker(t, flags);
    firstModules.add(/(Queue|Database)Module dependencies/.exec(worker.stdout)[1]);
    const isBlocked = async () => (await database.query('SELECT 1 FROM pg_locks WHERE NOT granted')).rowCount;
    await until(isBlocked, 'the job to query');
    worker.child.kill('SIGTERM');
    await worker.says(/Draining|Closing/);
    await database.query('COMMIT');

    const { signal, stdout, stderr } = await worker.ended;
    assert.deepEqual([signal, stderr], ['SIGTERM', '']);
    assert.match(stdout, /Closing the pool/);
    const { rows } = await database.query('SELECT state FROM orders WHERE id = $1', [orderId]);
    assert.deepEqual(rows, [{ state: 'paid' }]);
    const { waiting, active, delayed, dead } = await queue.stats('payments');
    assert.deepEqual([waiting, active, delayed, dead], [0, 0, 0, 0]);
    assert.equal((await queue.stats('receipts')).waiting, 1);
  });
}

test('those were two orders of the modules', () => assert.equal(firstModules.size, 2));

test('an order goes from the web app through both channels', async (t) => {
  const worker = await startWorker(t);
  await worker.says(new RegExp(`receipt for order ${await order('billing@example.com')} to billing@`));
});

test(
  'the dashboard is behind the guard, and only the admin changes things',
  { skip: CHROMIUM.skip },
  async (t) => {
    const queue = await connectQueue(t, { url: redis.url });
    assert.equal((await send(`${origin}/admin/queues`)).status, 401);
    const { page, button, tile } = await openPage(t, browser);
    for (const [name, buttons] of Object.entries({ support: 0, admin: 1 })) {
      await page.setExtraHTTPHeaders(loginOf(name));
      await page.goto('about:blank');
      await page.goto(`${origin}/admin/queues#channel=payments`);
      await tile('Waiting').waitFor();
      assert.equal(await button('Pause').count(), buttons);
    }
    await button('Pause').click();
    const [{ by }] = await until(async () => {
      const changes = await queue.channel('payments').changes();
      return changes.length > 0 && changes;
    }, 'the change to be logged');
    assert.equal(by, 'admin');
  },
);

test('the web app ends on SIGTERM', async () => {
  web.child.kill('SIGTERM');
  const { signal, stderr } = await web.ended;
  assert.deepEqual([signal, stderr], ['SIGTERM', '']);
});
