// What `sslmode` and the certificate files mean to libpq, as options for Node. See docs/postgres.md.
import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import tls from 'node:tls';
import { messageOf, PermanentError } from '../base/errors.js';
import type { ConnectionParameters } from './url.js';

/** A way to connect: with TLS and these options, or in the clear. */
export type Transport = tls.ConnectionOptions | false;

const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
/** Where Debian and Alpine, Red Hat, and macOS keep the authorities that they trust. */
const SYSTEM_ROOTS = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/cert.pem',
];

/** The one or two ways to connect that `sslmode` allows, the preferred one first. */
export function transportsOf(parameters: ConnectionParameters): Transport[] {
  const { host, hostaddr, sslrootcert, sslnegotiation } = parameters;
  if (parameters.gssencmode === 'require')
    throw new PermanentError(
      'gssencmode=require is not supported. Encrypt with sslmode=verify-full instead.',
    );
  // Not libpq's, but what Heroku and others tell the users of Node.js to set.
  if (parameters.sslmode === 'no-verify') return transportsOf({ ...parameters, sslmode: 'require' });
  const mode = parameters.sslmode ?? (sslrootcert === 'system' ? 'verify-full' : 'prefer');
  if (!MODES.includes(mode)) throw new PermanentError(`sslmode "${mode}" is not one of ${MODES.join(', ')}.`);
  if (mode === 'disable' || (host?.startsWith('/') && !hostaddr)) return [false];
  // Anyone can get a certificate from a public authority, so only the name in it proves anything.
  if (sslrootcert === 'system' && mode !== 'verify-full')
    throw new PermanentError('sslrootcert=system needs sslmode=verify-full.');

  const secure = secureTransport(parameters, mode);
  if (mode !== 'allow' && mode !== 'prefer') return [secure];
  if (sslnegotiation === 'direct')
    throw new PermanentError('sslnegotiation=direct needs sslmode=require or stricter.');
  return mode === 'allow' ? [false, secure] : [secure, false];
}

function secureTransport(parameters: ConnectionParameters, mode: string): tls.ConnectionOptions {
  const { sslrootcert, sslcrl, sslcert, sslkey, host = parameters.hostaddr ?? 'localhost' } = parameters;
  const rootFile = sslrootcert ?? defaultFile('root.crt');
  const system =
    sslrootcert === 'system' || (mode === 'verify-full' && !sslrootcert && !existsSync(rootFile));
  const ca = system ? systemRoots() : readIfThere(rootFile);
  if (!system && !ca && mode.startsWith('verify'))
    throw new PermanentError(
      `sslmode=${mode} needs a root certificate, and there is none at ${rootFile}. Name its file in sslrootcert or PGSSLROOTCERT.`,
    );

  const [certFile, keyFile] = [
    sslcert ?? defaultFile('postgresql.crt'),
    sslkey ?? defaultFile('postgresql.key'),
  ];
  const cert = readIfThere(certFile);
  const key = cert && readIfThere(keyFile);
  if (cert && !key)
    throw new PermanentError(
      `The client certificate ${certFile} has no key at ${keyFile}. Name its file in sslkey.`,
    );

  return {
    secureContext: contextOf({
      ca,
      crl: ca && readIfThere(sslcrl ?? defaultFile('root.crl')),
      cert,
      key,
      passphrase: parameters.sslpassword,
      minVersion: parameters.ssl_min_protocol_version as tls.SecureVersion | undefined,
    }),
    // In every mode, a root certificate that is there is used.
    rejectUnauthorized: system || ca !== undefined,
    checkServerIdentity: (_, certificate) =>
      mode === 'verify-full' ? checkName(host, certificate) : undefined,
    servername: isIP(host) ? undefined : host,
  };
}

function checkName(host: string, certificate: tls.PeerCertificate): Error | undefined {
  // Unlike Node, libpq lets the common name hold an IP address, if the certificate lists no other.
  const named =
    isIP(host) && certificate.subject?.CN === host && !certificate.subjectaltname?.includes('IP Address:');
  return named ? undefined : tls.checkServerIdentity(host, certificate);
}

/** Parsing a bundle of authorities takes far longer than reading it, so it is done only when a file has changed. */
const contexts = new Map<string, tls.SecureContext>();

function contextOf(options: tls.SecureContextOptions): tls.SecureContext {
  const key = JSON.stringify(options);
  try {
    const context = contexts.get(key) ?? tls.createSecureContext(options);
    contexts.set(key, context);
    return context;
  } catch (error) {
    throw new PermanentError(
      `The TLS settings are unusable (${messageOf(error)}). Files must be PEM, and an encrypted key needs sslpassword.`,
    );
  }
}

/** Undefined leaves it to Node, which has a list of its own. */
function systemRoots(): string | undefined {
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const roots = readIfThere(SSL_CERT_FILE || SYSTEM_ROOTS.find(existsSync));
  return roots && `${roots}\n${readIfThere(NODE_EXTRA_CA_CERTS) ?? ''}`;
}

function defaultFile(name: string): string {
  return join(homedir(), '.postgresql', name);
}

function readIfThere(path?: string): string | undefined {
  if (!path || !existsSync(path)) return undefined;
  try {
    const text = readFileSync(path, 'utf8');
    if (!text.includes('-----BEGIN')) throw new Error('it is not in PEM format');
    return text;
  } catch (error) {
    throw new PermanentError(`Cannot use ${path} for TLS: ${messageOf(error)}.`);
  }
}
