import { readFile } from 'node:fs/promises';
import type pg from 'pg';
import { messageOf, PermanentError } from '../../../base/errors.js';
import { connect, disconnect, type Server } from '../../../database/connect.js';
import { isServerError } from '../../../database/errors.js';
import { addressOf, parseUrl } from '../../../database/url.js';
import { expandHome } from '../../../storage/location.js';
import { translateError } from './errors.js';
import type { PostgresSourceSettings } from './settings.js';

export type { Server };

/** The database that a source's `url` names. */
export function mainServer({ url, passwordEnv, passwordFile }: PostgresSourceSettings): Server {
  const parameters = parseUrl(url, 'The source');
  return {
    label: `PostgreSQL at ${addressOf(parameters)}`,
    parameters,
    passwordVariable: passwordEnv,
    readPassword: passwordFile ? () => readPasswordFile(passwordFile) : undefined,
  };
}

/** A shard or replica. What its URL leaves out of user, password and TLS, it takes from `main`. */
export function relatedServer(main: Server, name: string, url: string): Server {
  const shared = Object.entries(main.parameters).filter(([key]) =>
    /^(user$|pass|ssl|channel_binding)/.test(key),
  );
  // PGHOSTADDR would lead to the main database, whatever host the URL names.
  const parameters = parseUrl(url, name, { ...Object.fromEntries(shared), hostaddr: undefined });
  return { ...main, label: `${name} at ${addressOf(parameters)}`, parameters };
}

/** A URL that identifies the database and holds no credentials. */
export function publicUrl(url: string): string {
  const parameters = parseUrl(url, 'The source');
  // Behind Supabase's pooler, only this suffix of the user name tells one project from another.
  const tenant = /\.([\w-]+)$/.exec(parameters.user ?? '')?.[1];
  return `postgres://${addressOf(parameters)}${tenant ? `?tenant=${tenant}` : ''}`;
}

/**
 * Runs `work` on a connection of its own, which `signal` cuts. Only the server's failures, and a signal's timeout, are
 * blamed on it.
 */
export async function withConnection<T>(
  server: Server,
  signal: AbortSignal,
  work: (client: pg.Client) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  let client: pg.Client | undefined;
  try {
    client = await connect(server, signal);
    const result = await work(client);
    await client.end();
    return result;
  } catch (error) {
    if (client) disconnect(client);
    const cause = signal.aborted ? signal.reason : error;
    const isTheirs = signal.aborted ? cause?.name === 'TimeoutError' : !client || isServerError(error);
    throw isTheirs ? translateError(cause, server.label) : cause;
  }
}

async function readPasswordFile(path: string): Promise<string> {
  const text = await readFile(expandHome(path), 'utf8').catch((error) => {
    throw new PermanentError(`cannot read the source's passwordFile: ${messageOf(error)}`);
  });
  return text.replace(/^\ufeff|\r?\n$/g, '');
}
