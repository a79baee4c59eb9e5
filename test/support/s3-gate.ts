import { createServer, request } from 'node:http';
import { listen } from './ports.js';
import { s3Env } from './servers.js';

/** A stand-in in front of the real MinIO that can leave chosen uploads hanging, to hold a job in one step. */
export async function startS3Gate() {
  let hold: { pattern: RegExp; method: string; reached(): void } | undefined;
  const held: (() => void)[] = [];
  const server = createServer((incoming, outgoing) => {
    const { method, headers, url = '' } = incoming;
    function forward() {
      const forwarded = request(s3Env().AWS_ENDPOINT_URL + url, { method, headers }, (response) => {
        response.pipe(outgoing.writeHead(response.statusCode ?? 502, response.headers));
      });
      incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
    }
    if (method !== hold?.method || !hold?.pattern.test(url)) return forward();
    held.push(forward);
    hold.reached();
  });
  return {
    endpoint: `http://${await listen(server)}`,
    /** Replaces any earlier hold, and resolves when an upload, or a request of another method, matches. */
    hold: (pattern: RegExp, method = 'PUT') =>
      new Promise<void>((reached) => {
        hold = { pattern, method, reached };
      }),
    /** Lets later uploads pass. */
    open() {
      hold = undefined;
    },
    /** Lets those that hang pass too. */
    release() {
      hold = undefined;
      for (const forward of held.splice(0)) forward();
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
