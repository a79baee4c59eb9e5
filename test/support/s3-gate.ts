import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { s3Env } from './servers.js';

/** A stand-in in front of the real MinIO that can leave chosen uploads hanging, to hold a job in one step. */
export async function startS3Gate() {
  let hold: { pattern: RegExp; reached(): void } | undefined;
  const server = createServer((incoming, outgoing) => {
    const { method, headers, url = '' } = incoming;
    if (method === 'PUT' && hold?.pattern.test(url)) return hold.reached();
    const forwarded = request(s3Env().AWS_ENDPOINT_URL + url, { method, headers }, (response) => {
      response.pipe(outgoing.writeHead(response.statusCode ?? 502, response.headers));
    });
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** Replaces any earlier hold, and resolves when an upload matches. */
    hold: (pattern: RegExp) =>
      new Promise<void>((reached) => {
        hold = { pattern, reached };
      }),
    open() {
      hold = undefined;
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
