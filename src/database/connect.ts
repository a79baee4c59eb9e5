// The one way to connect to PostgreSQL, for sources and the reporting database alike.
import { userInfo } from 'node:os';
import pg from 'pg';
import { PermanentError } from '../base/errors.js';
import { isRefusedTransport, matches, NO_TLS, TLS_DEMANDED, watchClient } from './errors.js';
import { findInPassfile } from './passfile.js';
import { transportsOf } from './tls.js';
import type { ConnectionParameters } from './url.js';

/** A database to connect to. */
export interface Server {
  /** How messages name it. */
  label: string;
  parameters: ConnectionParameters;
  /** The variable that holds the password if the URL has none. By default, PGPASSWORD. */
  passwordVariable?: string;
  /** Asked before that variable, and only if the server wants a password. */
  readPassword?(): Promise<string>;
}

const CONNECT_TIMEOUT_SECONDS = 8;
/** For this long after the second choice of transport worked, it is tried first. That spares a connection. */
const SECOND_CHOICE_MS = 60_000;
const secondChoiceUntil = new Map<string, number>();

/** A connection of its own, which `signal` cuts for as long as it is open. */
export function connect(server: Server, signal?: AbortSignal): Promise<pg.Client> {
  return firstAccepted(server, clientConfigs(server), async (config) => {
    signal?.throwIfAborted();
    const client = new Client(config);
    const cut = (): void => disconnect(client);
    signal?.addEventListener('abort', cut);
    client.once('end', () => signal?.removeEventListener('abort', cut));
    try {
      await client.connect();
      return client;
    } catch (error) {
      cut();
      throw error;
    }
  });
}

/** What every connection is, pooled or not. */
export class Client extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    watchClient(this);
    // A pool only forgets a client that failed to connect. Its open socket would keep the process alive.
    this.connection.on('error', () => disconnect(this));
    if (config?.enableChannelBinding) requireChannelBinding(this.connection);
  }
}

/** By itself, pg takes whatever other way to log in the server asks for, and so would hand an impostor the password. */
function requireChannelBinding(connection: pg.Connection): void {
  const refuse = (): boolean =>
    connection.emit(
      'error',
      new PermanentError('it offers no SCRAM over TLS, which channel_binding=require demands.'),
    );
  connection
    .on('authenticationCleartextPassword', refuse)
    .on('authenticationMD5Password', refuse)
    .on('authenticationSASL', ({ mechanisms }) => mechanisms.includes('SCRAM-SHA-256-PLUS') || refuse())
    .on('readyForQuery', refuse)
    .on('authenticationSASLFinal', () => connection.off('readyForQuery', refuse));
}

/** After a broken COPY, ROLLBACK hangs. Closing the socket is the one way out that always works. */
export function disconnect(client: pg.Client): void {
  client.connection.stream.destroy();
}

/** One for each transport that `sslmode` allows, the preferred one first. */
export function clientConfigs(server: Server, timeoutSeconds = CONNECT_TIMEOUT_SECONDS): pg.ClientConfig[] {
  const { parameters } = server;
  const { hostaddr, host = hostaddr ?? 'localhost', port = 5432 } = parameters;
  const { user = userInfo().username, dbname = user } = parameters;
  return transportsOf(parameters).map((ssl) => ({
    host: hostaddr ?? host,
    port: Number(port),
    user,
    database: dbname,
    password: () => findPassword(server, [host, `${port}`, dbname, user]),
    ssl,
    sslnegotiation: ssl && parameters.sslnegotiation === 'direct' ? 'direct' : 'postgres',
    enableChannelBinding: parameters.channel_binding === 'require',
    options: parameters.options,
    application_name: parameters.application_name ?? 'stocktake',
    connectionTimeoutMillis: Math.max(0, Number(parameters.connect_timeout)) * 1000 || timeoutSeconds * 1000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  }));
}

/** Opens the first of the server's transports that it does not refuse. */
export async function firstAccepted<Choice, Opened>(
  { parameters }: Server,
  choices: Choice[],
  open: (choice: Choice) => Promise<Opened>,
): Promise<Opened> {
  const key = JSON.stringify(parameters);
  const reversed = Date.now() < (secondChoiceUntil.get(key) ?? 0);
  const refusals: unknown[] = [];
  for (const choice of reversed ? choices.toReversed() : choices) {
    try {
      const opened = await open(choice);
      if (refusals.length > 0) secondChoiceUntil.set(key, reversed ? 0 : Date.now() + SECOND_CHOICE_MS);
      return opened;
    } catch (error) {
      if (!isRefusedTransport(error)) throw error;
      refusals.push(error);
    }
  }
  // A refusal that only says to use the other transport tells the least.
  const telling = refusals.filter((error) => !matches(error, NO_TLS));
  throw telling.find((error) => !matches(error, TLS_DEMANDED)) ?? telling[0] ?? refusals[0];
}

async function findPassword(server: Server, target: string[]): Promise<string> {
  const { parameters, readPassword, passwordVariable = 'PGPASSWORD' } = server;
  const password =
    parameters.password ||
    (await readPassword?.()) ||
    process.env[passwordVariable] ||
    (await findInPassfile(target, parameters.passfile));
  if (password) return password;
  throw new PermanentError(`it asks for a password. Put it in ${passwordVariable} or ~/.pgpass.`);
}
