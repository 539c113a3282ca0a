// `publish(message, { transaction })`. With MYSQL_SERVER set to MySQL's `mysqld`, the host runs on that.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { range } from '../../support/lists.mjs';
import { startProxy } from '../../support/proxy.mjs';
import { redisForFile } from '../../support/redis.mjs';
import { startMysql } from '../../transactions/mysql.mjs';
import { createSite, PLUGIN } from './site.mjs';

const POOL_SIZE = 5;
const mysql = process.env.MYSQL_SERVER && (await startMysql());
const database = mysql
  ? { DB_DIALECT: 'mysql', DB_PORT: mysql.port, DB_USER: 'root', DB_DATABASE: 'app' }
  : { DB_SCHEMA: 'tenant' };

const redis = await redisForFile();
const link = await startProxy(redis.url);
const env = { ...database, DB_TABLE_PREFIX: 'site_', DB_POOL_MAX: POOL_SIZE };
const site = await createSite(link.url, { env });
after(async () => {
  await site.dispose();
  await Promise.all([link.close(), mysql?.dispose()]);
});

let host;
before(async () => {
  host = await site.quickstart();
  await host.command('pm', 'enable', PLUGIN);
});

const outboxTables = () =>
  host.run(async (app) => {
    const sql = "SELECT concat(table_schema, '.', table_name) AS name FROM information_schema.tables";
    const [rows] = await app.db.sequelize.query(`${sql} WHERE table_name LIKE '%queue_outbox'`);
    return rows.map(({ name }) => name);
  });

/** Opens a transaction for each job, and only then publishes. Those whose names start with `kept` are committed. */
function publishInTransactions(names) {
  return host.run(
    async (app, _, plugin, names) => {
      const { sequelize } = app.db;
      const transactions = await Promise.all(names.map(() => sequelize.transaction()));
      const publish = async (transaction, at) => {
        await app.db.getRepository('applicationPlugins').count({ transaction });
        const { id } = await app.pm
          .get(plugin)
          .channel('probe')
          .publish({ name: names[at] }, { transaction });
        await (names[at].startsWith('kept') ? transaction.commit() : transaction.rollback());
        return id;
      };
      return Promise.all(transactions.map(publish));
    },
    PLUGIN,
    names,
  );
}

const started = () => host.eventsOf('started').map(({ name }) => name);

test('without a transaction it publishes at once, and the app has no table', async () => {
  const answer = await host.run(
    (app, _, plugin) =>
      app.pm.get(plugin).channel('probe').publish({ name: 'at once' }, { transaction: undefined }),
    PLUGIN,
  );
  assert.equal(answer.duplicate, false);
  await host.waitForEvent('finished', 'at once');
  const wrong = (app, _, plugin) => app.pm.get(plugin).channel('probe').publish({}, { transaction: {} });
  await assert.rejects(host.run(wrong, PLUGIN), { code: 'INVALID_OPTION', message: /Sequelize transaction/ });
  assert.deepEqual(await outboxTables(), []);
});

test('the first use makes the table outside the transactions, though they have the whole pool', async () => {
  const names = ['rolled back', ...range(POOL_SIZE - 1).map((number) => `kept ${number}`)];
  const ids = await publishInTransactions(names);
  for (const [at, name] of names.entries()) {
    if (at > 0) assert.equal((await host.waitForEvent('started', name)).messageId, ids[at]);
  }
  assert.deepEqual(await outboxTables(), [`${mysql ? 'app' : 'tenant'}.site_queue_outbox`]);
  assert.deepEqual(started().toSorted(), ['at once', ...names.slice(1)]);
});

test('it goes on after a restart of the app', async () => {
  await host.command('restart');
  await publishInTransactions(['kept after the restart']);
  await host.waitForEvent('finished', 'kept after the restart');
  await host.run((app, _, plugin) => app.pm.get(plugin).channel('probe').settled(), PLUGIN);
  assert.deepEqual(
    host.logs.filter(({ level, message }) => level !== 'info' && /outbox/.test(message)),
    [],
  );
});

test('rows that a crash has left are relayed by the next process, which publishes nothing', async () => {
  link.refuse();
  await publishInTransactions(['kept through the crash', 'rolled back']);
  await host.kill();
  link.restore();
  host = await site.start();
  await host.waitForEvent('finished', 'kept through the crash');
  assert.ok(!started().includes('rolled back'));

  host.signal('SIGTERM');
  await host.waitForExit();
  assert.deepEqual(
    host.logs.filter(({ level, message }) => level !== 'info' && /outbox/.test(message)),
    [],
  );
});
