import { createRequire } from 'node:module';

// As Redis here, it waits for no disk. It starts with `fsync` off.
const SETTINGS = ['synchronous_commit = off', 'full_page_writes = off'];

let version = '';

/** That of the last server started. */
export const postgresVersion = () => version;

/**
 * A new PostgreSQL server for the trial. Resolves to its URL.
 *
 * @param {import('./trial.mjs').Trial} trial
 */
export async function startPostgres(trial) {
  // By its URL, since the tests have no types to check.
  const host = await import(new URL('../../__test__/digiforce/host/postgres.mjs', import.meta.url).href);
  const postgres = await host.startPostgres();
  trial.defer(postgres.dispose);
  const url = `postgresql://postgres@127.0.0.1:${postgres.port}/postgres`;

  const { Client } = createRequire(import.meta.url)('pg');
  const client = new Client(url);
  await client.connect();
  for (const setting of SETTINGS) await client.query(`ALTER SYSTEM SET ${setting}`);
  await client.query('SELECT pg_reload_conf()');
  [version] = (await client.query('SHOW server_version')).rows[0].server_version.split(' ');
  await client.end();
  return url;
}
