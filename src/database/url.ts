import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'pg-connection-string';
import { PermanentError } from '../base/errors.js';

/** The connection parameters of libpq that we follow, and the variable that gives each its default. */
const VARIABLES = {
  host: 'PGHOST',
  hostaddr: 'PGHOSTADDR',
  port: 'PGPORT',
  dbname: 'PGDATABASE',
  user: 'PGUSER',
  passfile: 'PGPASSFILE',
  options: 'PGOPTIONS',
  application_name: 'PGAPPNAME',
  connect_timeout: 'PGCONNECT_TIMEOUT',
  channel_binding: 'PGCHANNELBINDING',
  gssencmode: 'PGGSSENCMODE',
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcrl: 'PGSSLCRL',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslnegotiation: 'PGSSLNEGOTIATION',
  ssl_min_protocol_version: 'PGSSLMINPROTOCOLVERSION',
};

export type ConnectionParameters = Partial<
  Record<keyof typeof VARIABLES | 'password' | 'sslpassword', string>
>;

/**
 * A URL's parameters. What it leaves out comes from `inherited`, from its service file, or from the `PG*`
 * variables, in that order. Messages call the URL's owner `name`.
 */
export function parseUrl(
  url: string,
  name: string,
  inherited: ConnectionParameters = {},
): ConnectionParameters {
  const { service = process.env.PGSERVICE, ssl, ...own } = splitUrl(url, name);
  const unknown = Object.keys(own).find(isUnknownForTls);
  if (unknown) throw new PermanentError(`${name} has an unknown parameter "${unknown}". Check its spelling.`);
  if (ssl) own.sslmode ??= ['0', 'false'].includes(ssl) ? 'disable' : 'require';

  const environment = Object.entries(VARIABLES).map(([key, variable]) => [key, process.env[variable]]);
  const parameters: ConnectionParameters = {
    ...withValues(Object.fromEntries(environment)),
    ...(service && readService(service)),
    ...inherited,
    ...own,
  };
  if (parameters.host?.includes(',')) throw new PermanentError(`${name} names several hosts. Name just one.`);
  const port = Number(parameters.port ?? 1);
  if (!Number.isInteger(port) || port < 1 || port > 65_535)
    throw new PermanentError(`${name} needs a port from 1 to 65535. Check its URL and PGPORT.`);
  return parameters;
}

/** The host, port and database, which are safe to show. */
export function addressOf({ host, hostaddr, port, dbname, user }: ConnectionParameters): string {
  return `${host ?? hostaddr ?? 'localhost'}:${port ?? 5432}/${dbname ?? user ?? ''}`;
}

function splitUrl(url: string, name: string): Record<string, string> {
  const malformed = new PermanentError(
    `${name} has a malformed URL. Write it as postgres://user:password@host:port/database, with one host, and any of @ / ? # percent-encoded.`,
  );
  // With a raw / ? or # in the password, its pieces would pass for host and database, and be shown.
  if (!/^postgres(ql)?:\/\//.test(url) || /^[^/]*\/\/[^/?#]*(\/[^?]*|[?#][^=]*)@/.test(url)) throw malformed;
  const [address = '', ...query] = url.trim().split('?');
  try {
    // Given the query too, the library would read certificates and decide on TLS by rules of its own.
    const { host, port, database, user, password } = parse(address);
    return {
      ...withValues({ host, port, dbname: database, user, password }),
      ...withValues(Object.fromEntries(new URLSearchParams(query.join('?')))),
    };
  } catch {
    throw malformed;
  }
}

/** Other tools add parameters of their own, which do no harm. But a misspelt one for TLS would. */
function isUnknownForTls(key: string): boolean {
  return (
    /^ssl/i.test(key) && !(key in VARIABLES) && !['sslpassword', 'sslsni', 'sslcompression'].includes(key)
  );
}

function readService(service: string): ConnectionParameters {
  const { PGSERVICEFILE, PGSYSCONFDIR } = process.env;
  const files = [PGSERVICEFILE || join(homedir(), '.pg_service.conf')];
  if (PGSYSCONFDIR) files.push(join(PGSYSCONFDIR, 'pg_service.conf'));
  for (const file of files.filter(existsSync)) {
    const sections = readFileSync(file, 'utf8').split(/^[ \t\ufeff]*\[/m);
    const section = sections.find((text) => text.startsWith(`${service}]`));
    const settings = [...(section?.matchAll(/^[ \t]*(\w+)=(.*)/gm) ?? [])];
    if (section)
      return withValues(Object.fromEntries(settings.map(([, key, value]) => [key, value?.trim()])));
  }
  throw new PermanentError(`There is no PostgreSQL service "${service}" in ${files.join(' or ')}.`);
}

function withValues(all: Record<string, string | null | undefined>): Record<string, string> {
  return Object.fromEntries(Object.entries(all).filter((entry): entry is [string, string] => !!entry[1]));
}
