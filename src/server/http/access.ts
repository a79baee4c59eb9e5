// Who may send and who may read. The AWS API has keys of its own, and checks them in aws/.
import { createHash, timingSafeEqual } from 'node:crypto';
import { isIPv4 } from 'node:net';
import type { FastifyRequest, onRequestAsyncHookHandler } from 'fastify';
import { UsageError } from '../../base/errors.js';
import type { Settings } from '../../settings/settings.js';
import { HttpError } from './http-error.js';

export interface Guards {
  send: onRequestAsyncHookHandler;
  read: onRequestAsyncHookHandler;
  /** Like `read`, but a link on another site may lead here. */
  page: onRequestAsyncHookHandler;
}

export function isLoopback(host: string): boolean {
  return isIPv4(host) ? host.startsWith('127.') : /^((.+\.)?localhost|::1|\[::1\])$/i.test(host);
}

/** On loopback and with no token set, programs on this machine may do both. Otherwise each needs its token. */
export function createGuards(settings: Settings, host: string): Guards {
  const { eventsToken, readToken, accessKeyId, accessKeys } = settings;
  const hasToken = Boolean(eventsToken || readToken);
  if (!isLoopback(host) && !hasToken && !accessKeyId && Object.keys(accessKeys).length === 0)
    throw new UsageError(
      `Other machines could reach ${host}, so the server needs credentials. Set STOCKTAKE_EVENTS_TOKEN, ` +
        'STOCKTAKE_READ_TOKEN, or STOCKTAKE_ACCESS_KEY_ID and STOCKTAKE_SECRET_ACCESS_KEY.',
    );
  if (hasToken && eventsToken === readToken)
    throw new UsageError(
      'STOCKTAKE_EVENTS_TOKEN and STOCKTAKE_READ_TOKEN must differ, or senders could read.',
    );

  const isOpen = isLoopback(host) && !hasToken;
  const maySend = isOpen ? requireLocalName : requireToken(eventsToken, 'STOCKTAKE_EVENTS_TOKEN', ['bearer']);
  const mayRead = isOpen
    ? requireLocalName
    : requireToken(readToken, 'STOCKTAKE_READ_TOKEN', ['bearer', 'basic']);
  return {
    async send(request) {
      refuseOtherSites(request);
      maySend(request);
    },
    async read(request) {
      refuseOtherSites(request);
      mayRead(request);
    },
    async page(request) {
      if (request.headers['sec-fetch-dest'] !== 'document') refuseOtherSites(request);
      mayRead(request);
    },
  };
}

/** Browsers say where a request comes from. Over plain HTTP, and if they are old, they send only Origin. */
function refuseOtherSites({ headers: { origin, host, 'sec-fetch-site': site } }: FastifyRequest): void {
  const isOwn = site
    ? site === 'same-origin' || site === 'none'
    : origin === undefined || origin === `http://${host}` || origin === `https://${host}`;
  if (!isOwn) throw new HttpError(403, 'Pages of other sites may not use this server.');
}

/** A site can point its own name at 127.0.0.1, and so be of the same origin. Its name stays in Host. */
function requireLocalName({ hostname, headers }: FastifyRequest): void {
  // A proxy on this machine may replace Host, but its callers are not on this machine.
  const isProxied = headers.forwarded ?? headers['x-forwarded-for'] ?? headers['x-real-ip'];
  if (!isLoopback(hostname) || isProxied)
    throw new HttpError(
      403,
      'Without tokens this server answers only as localhost, and through no proxy. Set STOCKTAKE_EVENTS_TOKEN and STOCKTAKE_READ_TOKEN.',
    );
}

function requireToken(
  token: string | undefined,
  variable: string,
  schemes: string[],
): (request: FastifyRequest) => void {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  const wanted = token && digest(token);
  return ({ headers: { authorization = '' } }) => {
    if (!wanted) throw new HttpError(403, `This is turned off until the server is given ${variable}.`);
    const [name = '', value = ''] = authorization.split(/ +/);
    const scheme = name.toLowerCase();
    const given =
      scheme === 'basic'
        ? Buffer.from(value, 'base64')
            .toString()
            .replace(/^[^:]*:/, '')
        : value;
    if (!schemes.includes(scheme) || !timingSafeEqual(digest(given), wanted))
      throw new HttpError(401, `Send the server's ${variable} as "Authorization: Bearer TOKEN".`);
  };
}
