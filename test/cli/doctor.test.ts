import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { checkDatabase } from '../../src/cli/doctor-database.js';
import { probeMemcached } from '../../src/counters/ring/probe.js';
import { openDatabase } from '../../src/database/database.js';
import { createDatabase, listen, memcachedAddress, reservePort } from '../support/index.js';
import { sql } from '../support/sharded-store.js';

const check = (url) => checkDatabase(url, 600);
const migrate = async (url) => (await openDatabase(url)).end();
const contents = (url) => sql(url, `SELECT schema_to_xml('stocktake', true, false, '')::text`);

/** A new database, and a role with no rights in it. To `asAdmin`, $ours is the name of both. */
async function databaseAndRole() {
  const admin = await createDatabase();
  const role = new URL(admin).pathname.slice(1);
  await sql(admin, `CREATE ROLE ${role} LOGIN PASSWORD 'pw'`);
  const url = Object.assign(new URL(admin), { username: role, password: 'pw' }).href;
  return { admin, url, asAdmin: (text) => sql(admin, text.replaceAll('$ours', role)) };
}

test.each([
  'CREATE SCHEMA stocktake AUTHORIZATION $ours',
  'CREATE SCHEMA stocktake; GRANT USAGE, CREATE ON SCHEMA stocktake TO $ours',
])('a role without CREATE on the database migrates after: %s', async (grant) => {
  const { admin, url, asAdmin } = await databaseAndRole();
  await expect(check(url)).rejects.toThrow('Grant the role CREATE on the database');
  await asAdmin(grant);
  expect((await check(url)).advice).toEqual([]);
  expect(await sql(admin, `SELECT FROM pg_tables WHERE schemaname = 'stocktake'`)).toEqual([]);

  await migrate(url);
  const before = await contents(admin);
  await check(url);
  expect(await contents(admin)).toEqual(before);
});

test('doctor names each right that a role lacks, until it can commit', async () => {
  const { admin, url, asAdmin } = await databaseAndRole();
  await migrate(admin);
  await asAdmin('ALTER ROLE $ours SET default_transaction_read_only = on');
  for (const [complaint, fix] of [
    ['USAGE and CREATE on the schema', 'GRANT USAGE ON SCHEMA stocktake TO $ours'],
    [/table migrations.*Grant the role SELECT/, 'GRANT SELECT ON ALL TABLES IN SCHEMA stocktake TO $ours'],
    ['read-only for this role', 'ALTER ROLE $ours RESET ALL'],
    [
      'INSERT, UPDATE',
      'GRANT INSERT, UPDATE ON ALL TABLES IN SCHEMA stocktake TO $ours; REVOKE INSERT ON stocktake.jobs FROM $ours',
    ],
    ['table jobs', 'GRANT INSERT ON stocktake.jobs TO $ours'],
  ]) {
    await expect(check(url)).rejects.toThrow(complaint);
    await asAdmin(fix);
  }
  expect((await check(url)).advice).toEqual([expect.stringMatching(/DELETE on: .*slice_counts/)]);
  await asAdmin('GRANT DELETE ON ALL TABLES IN SCHEMA stocktake TO $ours');
  expect((await check(url)).advice).toEqual([]);
});

test('doctor passes where all tables are published, and finds one that cannot be updated', async () => {
  const url = await createDatabase();
  await migrate(url);
  await sql(url, 'CREATE PUBLICATION p FOR ALL TABLES');
  expect((await check(url)).advice).toEqual([]);
  await sql(url, 'ALTER TABLE stocktake.revision REPLICA IDENTITY NOTHING');
  await expect(check(url)).rejects.toThrow(/"revision".*publication/);
});

test('a memcached that does not speak the binary protocol is told from one that is down', async () => {
  await probeMemcached(memcachedAddress());
  await expect(probeMemcached(`127.0.0.1:${await reservePort()}`)).rejects.toThrow('Check the address');
  // Stand-ins: one that has only the text protocol, and one that hangs up as a TLS server does.
  const answers = ['CLIENT_ERROR bad command line format\r\n', ''].map(async (answer) => {
    const server = createServer((socket) =>
      socket.on('error', () => {}).once('data', () => socket.end(answer)),
    );
    onTestFinished(() => void server.close());
    await expect(probeMemcached(await listen(server))).rejects.toThrow('binary protocol without TLS');
  });
  await Promise.all(answers);
});
