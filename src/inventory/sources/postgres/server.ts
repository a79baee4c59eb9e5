import { readFile } from 'node:fs/promises';
import pg, { type ClientConfig } from 'pg';
import { parse, toClientConfig } from 'pg-connection-string';
import pgpass from 'pgpass';
import { messageOf, PermanentError } from '../../../base/errors.js';
import { isPostgresUrl, POSTGRES_URL_ADVICE } from '../../../database/url.js';
import { expandHome } from '../../../storage/location.js';
import { translateError } from './errors.js';
import type { PostgresSourceSettings } from './settings.js';

/** A database to connect to. */
export interface Server {
  /** How messages name it. */
  label: string;
  config: ClientConfig;
}

/** The database that a source's `url` names. */
export function mainServer(settings: PostgresSourceSettings): Server {
  const config = parseUrl(settings.url, 'The source');
  const password =
    config.password || ((...[connection]: object[]) => findPassword(settings, connection ?? {}));
  return { label: `PostgreSQL at ${addressOf(config)}`, config: { ...config, password } };
}

/** A shard or replica. What its URL leaves out of user, password and TLS, it takes from `main`. */
export function relatedServer(main: Server, name: string, url: string): Server {
  const own = parseUrl(url, name);
  const config = {
    ...own,
    user: own.user || main.config.user,
    password: own.password || main.config.password,
    ssl: own.ssl ?? main.config.ssl,
  };
  return { label: `${name} at ${addressOf(config)}`, config };
}

/** A URL that identifies the database and holds no credentials. */
export function publicUrl(url: string): string {
  const config = parseUrl(url, 'The source');
  // Behind Supabase's pooler, only this suffix of the user name tells one project from another.
  const tenant = /\.([\w-]+)$/.exec(config.user || process.env.PGUSER || '')?.[1];
  return `postgres://${addressOf(config)}${tenant ? `?tenant=${tenant}` : ''}`;
}

function addressOf({ host, port, database, user }: ClientConfig): string {
  const { PGHOST, PGPORT, PGDATABASE, PGUSER } = process.env;
  return `${host || PGHOST || 'localhost'}:${port || PGPORT || 5432}/${database || PGDATABASE || user || PGUSER || ''}`;
}

function parseUrl(url: string, name: string): ClientConfig {
  if (!isPostgresUrl(url)) throw new PermanentError(`${name} has a malformed URL. ${POSTGRES_URL_ADVICE}`);
  try {
    // So that sslmode means what it means to psql.
    return toClientConfig(parse(url, { useLibpqCompat: !url.includes('uselibpqcompat') }));
  } catch (error) {
    throw new PermanentError(`${name} has an unusable URL (${messageOf(error)}). ${POSTGRES_URL_ADVICE}`);
  }
}

/** Called only if the server asks for a password. */
async function findPassword(settings: PostgresSourceSettings, connection: object): Promise<string> {
  const { passwordFile, passwordEnv } = settings;
  if (passwordFile) {
    const text = await readFile(expandHome(passwordFile), 'utf8').catch((error) => {
      throw new PermanentError(`Cannot read the source's passwordFile: ${messageOf(error)}`);
    });
    return text.replace(/\r?\n$/, '');
  }
  const variable = passwordEnv ?? 'PGPASSWORD';
  const password =
    process.env[variable] || (await new Promise<string | undefined>((found) => pgpass(connection, found)));
  if (password) return password;
  throw new PermanentError(`PostgreSQL asks for a password. Put it in ${variable} or ~/.pgpass.`);
}

/** Runs `work` on a connection of its own, which `signal` cuts. */
export async function withConnection<T>(
  server: Server,
  signal: AbortSignal,
  work: (client: pg.Client) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const client = new pg.Client({
    application_name: 'stocktake',
    ...server.config,
    connectionTimeoutMillis: 8000,
    keepAlive: true,
  });
  // The query that is running reports the same error; unheard here, it would end the process.
  client.on('error', () => {});
  // After a broken COPY, ROLLBACK hangs. Closing the socket is the one way out that always works.
  const disconnect = (): void => void client.connection.stream.destroy();
  signal.addEventListener('abort', disconnect);
  try {
    await client.connect();
    const result = await work(client);
    await client.end();
    return result;
  } catch (error) {
    disconnect();
    throw translateError(signal.aborted ? signal.reason : error, server.label);
  } finally {
    signal.removeEventListener('abort', disconnect);
  }
}
