import { connect, createServer } from 'node:net';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { PermanentError } from '../../src/base/errors.js';
import { createPool, transact } from '../../src/database/pool.js';
import { mainServer } from '../../src/inventory/sources/postgres/server.js';
import { inSnapshot } from '../../src/inventory/sources/postgres/transaction.js';
import { createDatabase, listen } from '../support/index.js';

let url: string;
beforeAll(async () => {
  url = await createDatabase();
});

/** A stand-in for a pooler, which turns away its first clients with an error and passes the rest to PostgreSQL. */
async function poolerThatSays(code, message, times = Infinity) {
  const fields = Buffer.from(`SFATAL\0C${code}\0M${message}\0\0`);
  const refusal = Buffer.concat([Buffer.from([0x45, 0, 0, 0, fields.length + 4]), fields]);
  const server = createServer((socket) => {
    socket.on('error', () => {});
    if (times-- > 0) socket.once('data', () => socket.end(refusal));
    else socket.pipe(connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  onTestFinished(() => void server.close());
  return Object.assign(new URL(url), { host: await listen(server), search: 'sslmode=disable' }).href;
}

const failureOf = (url, work = async (_client) => {}, options = undefined) =>
  inSnapshot(mainServer({ url }), work, options).catch((error) => error);

test.each([
  ['XX000', 'Max client connections reached'],
  [
    'XX000',
    'MaxClientsInSessionMode: max clients reached - in Session mode max clients are limited to pool_size',
  ],
  ['XX000', 'Unable to check out process from the pool due to timeout'],
  ['XX000', "Couldn't connect to compute node"],
  ['08P01', 'no more connections allowed (max_client_conn)'],
  ['53300', 'sorry, too many clients already'],
  ['57P03', 'the database system is starting up'],
])('%s "%s" is waited for', async (code, message) => {
  const error = await failureOf(await poolerThatSays(code, message));
  expect([error.name, error.message]).toEqual(['Error', expect.stringContaining(message)]);
  const pool = createPool(await poolerThatSays(code, message, 1));
  expect((await transact(pool, 'read', (client) => client.query('SELECT'))).rowCount).toBe(1);
  await pool.end();
});

test.each([
  ['XX000', 'Tenant or user not found', 'ROLE.PROJECT'],
  ['XX000', 'SSL connection is required', 'only with TLS'],
  ['XX000', 'Address not in tenant allow_list: {10, 0, 0, 1}', 'from this address'],
  ['08P01', 'SASL authentication failed', 'the password'],
  ['08P01', 'no such database: app', "database's name"],
])('%s "%s" fails at once', async (code, message, fix) => {
  const error = await failureOf(await poolerThatSays(code, message));
  expect([error.name, error.message]).toEqual(['PermanentError', expect.stringContaining(fix)]);
  const pool = createPool(await poolerThatSays(code, message, 1));
  await expect(transact(pool, 'read', async () => {})).rejects.toThrow(fix);
  await pool.end();
});

test.each([
  ['25P04', 'terminating connection due to transaction timeout', false],
  ['XX000', 'cache lookup failed for relation 16384', false],
  ['55P03', 'canceling statement due to lock timeout', false],
  ['XX000', 'parse error - invalid geometry', true],
  ['55000', 'materialized view "files" has not been populated', true],
  ['53400', 'temporary file size exceeds temp_file_limit', true],
])('%s "%s" in a statement lasts: %s', async (code, message, lasting) => {
  const raise = (client) => client.query(`DO $$ BEGIN RAISE '${message}' USING ERRCODE = '${code}'; END $$`);
  expect((await failureOf(url, raise)) instanceof PermanentError).toBe(lasting);
  // Were it permanent, a worker would give up the counts that it was committing.
  const pool = createPool(url);
  await expect(transact(pool, 'write', raise)).rejects.toMatchObject({ name: 'Error' });
  await pool.end();
});

test('a lost connection is blamed on PostgreSQL, and an error of our own never is', async () => {
  const cut = async (client) => {
    client.connection.stream.destroy();
    await client.query('SELECT');
  };
  expect((await failureOf(url, cut)).message).toMatch(/^PostgreSQL at /);

  const ours = new Error('ENOSPC: no space left on device');
  expect(await failureOf(url, () => Promise.reject(ours))).toBe(ours);
  const stop = new AbortController();
  const stopped = async (client) => {
    stop.abort(ours);
    await client.query('SELECT');
  };
  expect(await failureOf(url, stopped, { seconds: 30, signal: stop.signal })).toBe(ours);
  const pool = createPool(url);
  await expect(transact(pool, 'write', () => Promise.reject(ours))).rejects.toBe(ours);
  await pool.end();
});
