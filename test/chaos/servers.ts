import { join } from 'node:path';
import {
  type Service,
  startMemcached,
  startMinio,
  startPostgres,
  startTemporal,
} from '../../src/local/index.js';
import { reservePort } from '../support/ports.js';
import { startProxy } from './proxy.js';
import { persist } from './waiting.js';

export type Servers = Awaited<ReturnType<typeof startServers>>;
export type Server = Servers[keyof Servers];

/** Takes what must be undone at the end, when the last to be added goes first. */
export type Defer = (undo: () => unknown) => void;

/** The real servers. The product reaches each through its proxy; the checks go to it directly. */
export async function startServers(root: string, defer: Defer) {
  /** `crash` is the signal that ends it with no chance to tidy up. */
  async function serve<S extends Service>(start: (port: number) => Promise<S>, crash: NodeJS.Signals) {
    let current = await start(await reservePort());
    const direct = current;
    defer(() => current.stop(crash));
    const proxy = await startProxy(direct.port);
    defer(proxy.close);
    return {
      direct,
      proxy,
      crash: () => current.stop(crash),
      async start() {
        // The children of a crashed PostgreSQL may hold its files for a moment.
        current = await persist(() => start(direct.port));
      },
    };
  }
  // It is the server that crashes, never the machine, so fsync would only cost time.
  const postgres = (name: string) =>
    serve((port) => startPostgres({ dir: join(root, name), port, settings: { fsync: 'off' } }), 'SIGQUIT');

  const [temporal, s3, memcached, shardsA, shardsB, reporting] = await Promise.all([
    serve((port) => startTemporal({ dir: join(root, 'temporal'), port }), 'SIGKILL'),
    serve((port) => startMinio({ dir: join(root, 'minio'), port }), 'SIGKILL'),
    serve((port) => startMemcached({ port }), 'SIGKILL'),
    postgres('shards-a'),
    postgres('shards-b'),
    postgres('reporting'),
  ]);
  return { temporal, s3, memcached, shardsA, shardsB, reporting };
}

/** The same URL by way of a server's proxy. */
export function throughProxy(url: string, { proxy }: Server, changes: Partial<URL> = {}) {
  return Object.assign(new URL(url), { host: proxy.address }, changes).href;
}
