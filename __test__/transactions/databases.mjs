// PostgreSQL and MySQL behind one face, each through its usual driver.
import mysql from 'mysql2/promise';
import pg from 'pg';
import { startPostgres } from '../digiforce/host/postgres.mjs';
import { startMysql } from './mysql.mjs';

export const DIALECTS = ['postgres', 'mysql'];

/** Resolves to `{ dialect, url, dispose }`. */
export async function startDatabase(dialect) {
  const server = await (dialect === 'postgres' ? startPostgres() : startMysql());
  const [user, name] = dialect === 'postgres' ? ['postgres', 'postgres'] : ['root', 'app'];
  return { ...server, dialect, url: `${dialect}://${user}@127.0.0.1:${server.port}/${name}` };
}

const isPostgres = (url) => url.startsWith('postgres');

function ignore() {}

function faceOf(driver) {
  const query = (sql, values) => driver.query(sql, values);
  return {
    driver,
    query,
    rows: (sql) => query(sql).then((result) => result.rows ?? result[0]),
    end: () => driver.end(),
  };
}

/** One connection. */
export async function connect(url, options) {
  if (!isPostgres(url)) return faceOf(await mysql.createConnection({ uri: url, ...options }));
  const client = new pg.Client(url).on('error', ignore);
  await client.connect();
  return faceOf(client);
}

export function createPool(url, size = 3) {
  if (!isPostgres(url)) return faceOf(mysql.createPool({ uri: url, connectionLimit: size }));
  const pool = new pg.Pool({ connectionString: url, max: size }).on('error', ignore);
  return faceOf(pool.on('connect', (client) => client.on('error', ignore)));
}
