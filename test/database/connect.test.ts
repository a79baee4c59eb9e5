// Each way to connect is tried by psql, by a source and by the reporting database, on real servers.
import { chownSync, copyFileSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { execa } from 'execa';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import { PermanentError } from '../../src/base/errors.js';
import { createPool, transact } from '../../src/database/pool.js';
import { copyRows } from '../../src/inventory/sources/postgres/copy-out.js';
import { mainServer, relatedServer } from '../../src/inventory/sources/postgres/server.js';
import { inSnapshot } from '../../src/inventory/sources/postgres/transaction.js';
import { startPostgres } from '../../src/local/postgres.js';
import { createDatabase, eventually, stocktake, tempDir } from '../support/index.js';
import { sql } from '../support/sharded-store.js';
import { ensureTool } from '../support/tools.js';

const HOW = `SELECT CASE WHEN ssl THEN 'TLS' ELSE 'clear' END AS how FROM pg_stat_ssl WHERE pid = pg_backend_pid()`;
const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
const HBA = `hostssl all certified all cert
  hostssl all postgres,secure all scram-sha-256
  hostnossl all clear all scram-sha-256
  host all plain all password
  host all trusted all trust
  host all either all scram-sha-256\n`;

const folder = tempDir();
const file = (name) => join(folder, name);
const at = (user, query = '', host = '127.0.0.1') => `postgres://${user}@${host}:${port}/postgres?${query}`;
let port: number;
let withoutTls: string;
let psql: string;

async function certify(name, commonName, signed = false) {
  const request = 'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1'.split(' ');
  const signing = signed ? '-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'.split(' ') : [];
  const output = ['-subj', `/CN=${commonName}`, '-keyout', `${name}.key`, '-out', `${name}.crt`];
  return execa(await ensureTool('openssl'), [...request, ...signing, ...output], { cwd: folder });
}

beforeAll(async () => {
  [psql, withoutTls] = [await ensureTool('psql'), await createDatabase()];
  await Promise.all([certify('ca', 'Our authority'), certify('other', 'Another authority')]);
  await Promise.all([certify('server', '127.0.0.1', true), certify('client', 'certified', true)]);
  writeFileSync(file('pg_hba.conf'), HBA);

  const server = await startPostgres({ dir: folder, settings: { fsync: false } });
  port = server.port;
  const data = file('cluster/data');
  for (const name of ['server.crt', 'server.key', 'ca.crt', 'pg_hba.conf']) {
    copyFileSync(file(name), join(data, name));
    chownSync(join(data, name), statSync(data).uid, statSync(data).gid);
  }
  const roles = ['secure', 'clear', 'either', 'certified', 'plain', 'trusted'].map(
    (role) => `CREATE ROLE ${role} LOGIN PASSWORD 'pw'`,
  );
  const statements = [...roles, 'ALTER SYSTEM SET ssl = on', "ALTER SYSTEM SET ssl_ca_file = 'ca.crt'"];
  for (const statement of [...statements, 'SELECT pg_reload_conf()']) await sql(server.url, statement);
  await eventually(() => execa(psql, [at('secure:pw', 'sslmode=require'), '-Xc', HOW]));
  return () => server.stop();
});

afterEach(() => vi.unstubAllEnvs());

/** A new home folder with copies of our files, or with the given texts. */
function home(contents = {}) {
  const dir = tempDir();
  mkdirSync(join(dir, '.postgresql'));
  for (const [name, from] of Object.entries<string>(contents)) {
    if (/\.(crt|key)$/.test(from)) copyFileSync(file(from), join(dir, name));
    else writeFileSync(join(dir, name), from, { mode: 0o600 });
  }
  return dir;
}

const ask = async (client) => (await client.query(HOW)).rows[0].how;
const asSource = (url) => inSnapshot(mainServer({ url }), ask);

async function asReportingDatabase(url) {
  const pool = createPool(url);
  return transact(pool, 'read', ask).finally(() => pool.end());
}

/** How all three connect, which must be alike. A source that is refused must not be retried. */
async function outcome(url, env = {}) {
  vi.unstubAllEnvs();
  for (const [name, value] of Object.entries({ HOME: home(), ...env })) vi.stubEnv(name, value);
  const [oracle, source, reporting] = await Promise.all([
    execa(psql, [url, '-XAtwc', HOW], { reject: false }).then(({ stdout }) => stdout || 'refused'),
    (async () => asSource(url))().catch((error) => (error instanceof PermanentError ? 'refused' : error)),
    asReportingDatabase(url).catch(() => 'refused'),
  ]);
  expect({ source, reporting }, `${url} ${JSON.stringify(env)}`).toEqual({
    source: oracle,
    reporting: oracle,
  });
  return oracle;
}

test.each(
  [
    ['demands TLS', () => at('secure:pw'), undefined, 'refused TLS TLS TLS refused refused'],
    ['demands TLS', () => at('secure:pw'), 'ca.crt', 'refused TLS TLS TLS TLS TLS'],
    ['demands TLS', () => at('secure:pw'), 'other.crt', 'refused refused refused refused refused refused'],
    ['has another name', () => at('secure:pw', '', 'localhost'), 'ca.crt', 'refused TLS TLS TLS TLS refused'],
    ['takes either', () => at('either:pw'), undefined, 'clear clear TLS TLS refused refused'],
    ['takes either', () => at('either:pw'), 'other.crt', 'clear clear clear refused refused refused'],
    ['forbids TLS', () => at('clear:pw'), undefined, 'clear clear clear refused refused refused'],
    ['has no TLS', () => `${withoutTls}?`, 'ca.crt', 'clear clear clear refused refused refused'],
  ].map(([server, url, root, expected]) => ({ server, url, root, expected })),
)('each sslmode, on a server that $server, with the root $root', async ({ url, root, expected }) => {
  const outcomes = [];
  for (const mode of MODES)
    outcomes.push(await outcome(`${url()}sslmode=${mode}${root ? `&sslrootcert=${file(root)}` : ''}`));
  expect(outcomes.join(' ')).toBe(expected);
});

test('the variables, ~/.postgresql, ~/.pgpass and a service fill in what a URL lacks', async () => {
  const secure = at('secure:pw');
  const client = { '.postgresql/postgresql.crt': 'client.crt', '.postgresql/postgresql.key': 'client.key' };
  const service = `[other]\nport=1\n\n[ours]\n# Ours.\nhost=127.0.0.1\nport=${port}\nuser=either\npassword=pw\ndbname=postgres\nsslmode=disable\n`;
  const passfile = join(home({ pass: '# Ours.\r\n*:1:*:*:no\r\n*:*:postgres:se\\cure:p\\w\r\n' }), 'pass');
  const variables = {
    PGHOST: '127.0.0.1',
    PGPORT: `${port}`,
    PGUSER: 'secure',
    PGDATABASE: 'postgres',
    PGPASSWORD: 'pw',
  };
  for (const [expected, url, env] of [
    ['TLS', secure],
    ['TLS', at('secure:pw', 'ssl=true')],
    ['TLS', at('secure:pw', 'sslmode=require&channel_binding=require')],
    ['refused', at('either:pw', 'sslmode=disable&channel_binding=require')],
    ['refused', at('plain:pw', 'channel_binding=require')],
    ['refused', at('trusted'), { PGCHANNELBINDING: 'require' }],
    ['TLS', at('plain:pw')],
    ['refused', at('either:pw', 'gssencmode=require')],
    ['TLS', 'postgres://', variables],
    ['refused', secure, { PGSSLMODE: 'disable' }],
    ['refused', at('secure:pw', 'sslmode=required')],
    ['refused', at('secure:pw', 'sslMode=require')],
    ['TLS', at('secure:pw', 'sslmode=require'), { PGSSLMODE: 'disable' }],
    ['TLS', secure, { PGSSLMODE: 'verify-full', PGSSLROOTCERT: file('ca.crt') }],
    ['TLS', secure, { PGSSLMODE: 'require', PGSSLROOTCERT: file('absent.crt') }],
    ['TLS', secure, { PGSSLMODE: 'verify-full', HOME: home({ '.postgresql/root.crt': 'ca.crt' }) }],
    ['refused', secure, { PGSSLMODE: 'require', HOME: home({ '.postgresql/root.crt': 'other.crt' }) }],
    ['TLS', at('secure:pw', 'hostaddr=127.0.0.1', 'db.invalid')],
    ['refused', at('certified', 'sslmode=require')],
    ['TLS', at('certified', `sslcert=${file('client.crt')}&sslkey=${file('client.key')}`)],
    ['refused', at('certified', `sslcert=${file('other.crt')}&sslkey=${file('other.key')}`)],
    ['TLS', at('certified'), { PGSSLCERT: file('client.crt'), PGSSLKEY: file('client.key') }],
    ['TLS', at('certified'), { HOME: home(client) }],
    ['refused', at('secure')],
    ['refused', at('secure:wrong')],
    ['TLS', at('secure'), { HOME: home({ '.pgpass': `*:*:*:clear:no\n127.0.0.1:${port}:*:secure:pw\n` }) }],
    ['TLS', at('secure', `passfile=${passfile}`), { PGPASSFILE: file('absent') }],
    ['TLS', at('secure'), { PGPASSFILE: passfile, PGPASSWORD: '' }],
    [
      'clear',
      'postgres://',
      { PGSERVICE: 'ours', PGSSLMODE: 'require', HOME: home({ '.pg_service.conf': service }) },
    ],
  ]) {
    expect(await outcome(url, env), `${url} ${JSON.stringify(env)}`).toBe(expected);
  }
});

// psql knows this value only from version 16 on.
test('sslrootcert=system checks the name against the authorities of the system', async () => {
  await expect(asSource(at('secure:pw', 'sslrootcert=system'))).rejects.toThrow(/certificate.*sslrootcert/);
  vi.stubEnv('SSL_CERT_FILE', file('ca.crt'));
  for (const open of [asSource, asReportingDatabase]) {
    expect(await open(at('secure:pw', 'sslrootcert=system'))).toBe('TLS');
    await expect(open(at('secure:pw', 'sslrootcert=system', 'localhost'))).rejects.toThrow(
      'Connect by a name',
    );
    await expect(open(at('secure:pw', 'sslrootcert=system&sslmode=require'))).rejects.toThrow('verify-full');
  }
});

test('sslmode=no-verify, which psql does not know, is require', async () => {
  vi.stubEnv('PGSSLMODE', 'no-verify');
  for (const open of [asSource, asReportingDatabase]) {
    expect(await open(at('either:pw'))).toBe('TLS');
    await expect(open(at('clear:pw'))).rejects.toThrow();
  }
});

test('rows are copied over TLS, also to a reader that is slower than the server', async () => {
  const select = 'SELECT lpad(n::text, 94) FROM generate_series(1, 50000) n';
  const copy = async (client) => {
    const batches = [];
    for await (const rows of copyRows(client, select, () => {})) batches.push(await setImmediate(rows));
    return [await ask(client), Buffer.concat(batches)];
  };
  const [how, bytes] = await inSnapshot(mainServer({ url: at('secure:pw') }), copy);
  const expected = Array.from({ length: 50_000 }, (_, n) => `\0\x01\0\0\0\x5e${`${n + 1}`.padStart(94)}`);
  expect([how, bytes.equals(Buffer.from(expected.join('')))]).toEqual(['TLS', true]);
});

test.each([
  ['has another listener', (socket) => socket.on('data', () => {})],
  [
    'reads past its listener',
    (socket) => {
      const [listener] = socket.listeners('data');
      socket.off('data', listener).on('data', () => {});
      socket.push = (bytes) => !bytes || listener(bytes) || true;
    },
  ],
])('a copy fails if pg %s', async (_, change) => {
  const copy = async (client) => {
    change(client.connection.stream);
    for await (const _ of copyRows(client, 'SELECT 1', () => {}));
  };
  await expect(inSnapshot(mainServer({ url: withoutTls }), copy)).rejects.toThrow('the package "pg"');
});

test('a refusal names its cause', async () => {
  for (const open of [asSource, asReportingDatabase]) {
    await expect(open(at('secure:pw', 'sslmode=disable'))).rejects.toThrow('only with TLS');
    await expect(open(at('secure:wrong', 'sslmode=allow'))).rejects.toThrow(
      'Check the user and the password',
    );
    await expect(open(at('secure:pw', `sslrootcert=${file('other.crt')}`))).rejects.toThrow(
      'authority that signed',
    );
    await expect(open(at('plain:pw', 'channel_binding=require'))).rejects.toThrow('offers no SCRAM over TLS');
    await expect(open(at('certified'))).rejects.toThrow('Check the client certificate');
    await expect(open(`${withoutTls}?sslmode=require`)).rejects.toThrow('Turn TLS on');
  }
});

test("a shard takes the main URL's user, password and TLS, unless it has its own", async () => {
  const main = mainServer({ url: at('either:pw', `sslmode=verify-full&sslrootcert=${file('ca.crt')}`) });
  const shard = (address) => inSnapshot(relatedServer(main, 'Shard 1', `postgres://${address}`), ask);
  expect(await shard(`127.0.0.1:${port}/postgres`)).toBe('TLS');
  expect(await shard(`127.0.0.1:${port}/postgres?sslmode=disable`)).toBe('clear');
  await expect(shard(`localhost:${port}/postgres`)).rejects.toThrow(/^Shard 1 .*Connect by a name/);
  const bound = mainServer({ url: at('plain:pw', 'channel_binding=require') });
  await expect(inSnapshot(relatedServer(bound, 'Shard 1', at('plain')), ask)).rejects.toThrow(
    'channel_binding',
  );
});

test("the reporting database's times are read whatever its DateStyle", async () => {
  const pool = createPool(`${withoutTls}?options=-c%20datestyle%3DGerman`);
  const { rows } = await transact(pool, 'read', (client) =>
    client.query('SELECT to_timestamp(86400) AS time'),
  );
  await pool.end();
  expect(rows).toEqual([{ time: new Date(86_400_000) }]);
});

test('TLS to a bare IP address prints no warning', async () => {
  const STOCKTAKE_DATABASE_URL = at('secure:pw', 'sslmode=require');
  const { stdout, stderr } = await stocktake(['doctor'], { env: { STOCKTAKE_DATABASE_URL } });
  expect(stdout).toContain('Grant the role CREATE on the database');
  expect(stderr).not.toMatch(/warning/i);
});
