// The one place that says of an error from PostgreSQL, a pooler or the way to them whether it may pass.
// Each pattern is matched against the error's code (the SQLSTATE, if it has one), a space, and its message.
import pg from 'pg';
import { messageOf, PermanentError, withAddressAdvice } from '../base/errors.js';

/** Lasting failures and the fix for each. The first match counts. */
export type Fixes = [RegExp, string][];

/** What `pg` says when the server declines TLS. */
export const NO_TLS = /does not support SSL/;
export const TLS_DEMANDED =
  /^28000 .*(no encryption|SSL off)|^(08P01|28000|XX000) .*(SSL.*required|connection is insecure)/;
const BAD_CERTIFICATE = /^\w*(CERT|CRL|UNABLE_TO_VERIFY|INVALID_CA|INVALID_PURPOSE)/;
const BAD_HANDSHAKE = /^(EPROTO|ERR_SSL_(?!\w*(DECRYPT|RECORD_MAC)))/;

const CONNECTION_FIXES: Fixes = [
  [NO_TLS, 'Turn TLS on at the server, or use sslmode=prefer.'],
  [
    TLS_DEMANDED,
    'The server lets this user in from this address only with TLS, or not at all. Check sslmode and pg_hba.conf.',
  ],
  [/^ERR_TLS_CERT_ALTNAME/, 'Connect by a name that the certificate has, or use sslmode=verify-ca.'],
  [/^28000 .*certificate/, 'Check the client certificate: sslcert and sslkey.'],
  [
    BAD_HANDSHAKE,
    'The server refused the TLS handshake. Check sslcert and sslkey, and that it has TLS 1.2 or later.',
  ],
  [
    BAD_CERTIFICATE,
    "Check the server's certificate, and that sslrootcert or PGSSLROOTCERT names the authority that signed it.",
  ],
  [/^28000 .*pg_hba|^XX000 .*allow_?list/, 'Let this user in from this address, at the server.'],
  [
    /^XX000 .*tenant.*not found/i,
    "Check the host and the user, which Supabase's pooler wants as ROLE.PROJECT.",
  ],
  [
    /^28|^(08P01|XX000) .*(authentication failed|no such user|wrong password)/i,
    'Check the user and the password.',
  ],
  [/^3D000|^08P01 no such database/, "Check the database's name in the URL."],
  [/^42501 .*CONNECT privilege/, 'Grant the role CONNECT on the database.'],
];

const PASSING = [
  // Lost connections, conflicts, lack of resources, locks, shutdowns and time limits.
  /^(08|40|53[0-3]|55006|55P03|57|58|72|25P0[34])/,
  /^55000 .*not currently accepting/,
  // PostgreSQL's "internal error" is also what a full pool gives, and a catalog that changed under a statement.
  /^XX000 .*(pool|connection|check ?out|timeout|cache lookup failed|could not open relation|concurrently)/i,
];

/** A message that names the server and any fix, and whether waiting cannot help. */
export function diagnose(
  error: unknown,
  label: string,
  fixes: Fixes = [],
): { message: string; lasting: boolean } {
  const message = `${label}: ${messageOf(error).trim().replace(/\.$/, '')}.`;
  const fix = [...CONNECTION_FIXES, ...fixes].find(([pattern]) => matches(error, pattern))?.[1];
  if (fix) return { message: `${message} ${fix}`, lasting: true };
  if (!(error instanceof pg.DatabaseError))
    return { message: withAddressAdvice(message), lasting: error instanceof PermanentError };
  // A pooler names no routine of PostgreSQL's, and its other troubles pass too.
  const fromPooler = error.code === 'XX000' && !error.routine;
  return { message, lasting: !fromPooler && !PASSING.some((pattern) => matches(error, pattern)) };
}

/** Whether a connection that was refused with TLS might be let in without, or the reverse. */
export function isRefusedTransport(error: unknown): boolean {
  return [NO_TLS, TLS_DEMANDED, BAD_CERTIFICATE, BAD_HANDSHAKE, /^28000/].some((pattern) =>
    matches(error, pattern),
  );
}

export function matches(error: unknown, pattern: RegExp): boolean {
  const { code = '', detail = '' } = Object(error);
  return pattern.test(`${code} ${messageOf(error)} ${detail}`);
}

const lostConnections = new WeakSet<Error>();

/** Listens to a client's errors. The query that is running gets the same one; unheard, it would end the process. */
export function watchClient(client: pg.ClientBase): void {
  client.on('error', (error) => lostConnections.add(error));
}

/** Whether a watched client's server or connection failed. Any other error is our own, such as a full disk. */
export function isServerError(error: unknown): boolean {
  return (
    error instanceof pg.DatabaseError ||
    lostConnections.has(error as Error) ||
    // What `pg` says to a query that came after the loss.
    matches(error, /connection error and is not queryable/)
  );
}
