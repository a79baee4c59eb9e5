import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { connect, createServer, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { type ServerOptions, startServer } from '../../src/server/server.js';
import { loadSettings, type Settings } from '../../src/settings/settings.js';
import { listen } from '../support/ports.js';

export const TOKENS = { eventsToken: 'events-0123456789abcdef', readToken: 'read-0123456789abcdef' };
export const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

/** A server in this process, with `logged` for what it logs. */
export async function serve(
  env: Record<string, string>,
  settings: Partial<Settings> = {},
  options: Partial<ServerOptions> = {},
) {
  Object.assign(process.env, env);
  const logged: string[] = [];
  const log = pino({}, { write: (line) => void logged.push(line) });
  const server = await startServer(
    { host: '127.0.0.1', port: 0, bufferMib: 256, ...options },
    loadSettings(settings, env),
    log,
  );
  return { ...server, logged };
}

/** Unlike fetch, it sends whatever headers it is given. */
export async function ask(
  url: string,
  { method = 'GET', headers = {}, body = undefined as string | Buffer | undefined } = {},
) {
  const [response]: IncomingMessage[] = await once(
    request(url, { method, headers, agent: false }).end(body),
    'response',
  );
  const answer = await text(response);
  const json = response.headers['content-type']?.includes('json') ? JSON.parse(answer) : undefined;
  return { status: response.statusCode, headers: response.headers, text: answer, json };
}

export function postEvents(url: string, events: unknown, headers = {}, query = '') {
  return ask(`${url}/v1/events${query}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...bearer(TOKENS.eventsToken), ...headers },
    body: typeof events === 'string' || Buffer.isBuffer(events) ? events : JSON.stringify(events),
  });
}

/** A stand-in for the network on the way to `address`, which can be cut. With no address it leads nowhere. */
export async function startLink(address?: string) {
  const sockets = new Set<Socket>();
  let isUp = address !== undefined;
  const server = createServer((near) => {
    if (!isUp) return void near.destroy();
    const far = connect(Number(address?.split(':')[1]), '127.0.0.1');
    for (const socket of [near, far]) sockets.add(socket.setNoDelay().on('error', () => {}));
    near.pipe(far).pipe(near);
  });
  return {
    address: await listen(server.unref()),
    set(up: boolean) {
      isUp = up;
      if (!up) for (const socket of sockets) socket.destroy();
    },
  };
}
