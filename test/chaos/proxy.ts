import { connect, createServer, type Socket } from 'node:net';
import { Transform } from 'node:stream';
import { LOOPBACK } from '../../src/local/ports.js';
import { listen } from '../support/ports.js';

export type CuttingProxy = Awaited<ReturnType<typeof startProxy>>;

/** Passes TCP through to a local port, and can break a connection in the middle of what the server sends. */
export async function startProxy(serverPort: number) {
  const sockets = new Set<Socket>();
  let armed: { bytesLeft: number; onCut(): void } | undefined;
  const watchers = new Set<(request: string) => void>();

  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: serverPort, host: LOOPBACK, noDelay: true });
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.on('close', () => sockets.delete(socket));
    }
    client.on('error', () => {}).on('close', () => upstream.destroy());
    upstream.on('error', () => client.destroy());
    const replies = new Transform({
      transform(bytes: Buffer, _encoding, done) {
        if (!armed || armed.bytesLeft >= bytes.length) {
          if (armed) armed.bytesLeft -= bytes.length;
          return done(null, bytes);
        }
        client.write(bytes.subarray(0, armed.bytesLeft), () => client.destroy());
        armed.onCut();
        armed = undefined;
      },
    });
    client.on('data', (bytes) => {
      for (const watch of watchers) watch(bytes.toString('latin1', 0, 4096));
    });
    client.pipe(upstream).pipe(replies).pipe(client);
  });

  return {
    address: await listen(server),
    /** Cuts whichever connection is being answered once `bytes` more have passed. False if none was in time. */
    cutAfter: (bytes: number, limitMs: number) =>
      new Promise<boolean>((resolve) => {
        const timer = setTimeout(() => {
          armed = undefined;
          resolve(false);
        }, limitMs);
        armed = {
          bytesLeft: bytes,
          onCut() {
            clearTimeout(timer);
            resolve(true);
          },
        };
      }),
    /** Shown the start of all that clients send, before the server is. */
    watchers,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
