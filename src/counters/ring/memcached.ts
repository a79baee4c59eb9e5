import memjs from 'memjs';
import { UsageError } from '../../base/errors.js';

/** Any call may reject, and none is repeated. */
export interface Memcached {
  get(key: string): Promise<Buffer | undefined>;
  set(key: string, value: Uint8Array, expirySeconds: number): Promise<void>;
  /** Counts from 1. */
  next(key: string, expirySeconds: number): Promise<number>;
  remove(key: string): Promise<void>;
}

const DEADLINE_SECONDS = 3;

export function parseServers(list = ''): string[] {
  const servers = list.split(/[\s,]+/).filter(Boolean);
  if (servers.every((server) => /^([^@]+@)?[\w.-]+(:\d+)?$/.test(server))) return servers;
  throw new UsageError('The memcached servers (STOCKTAKE_MEMCACHED) must be written host:port,host:port.');
}

/**
 * Gives `work` connections of its own, and gives up on a server at its first failure. A memjs client that
 * lives longer mixes half a reply into the next, wears out its sequence numbers and keeps the process alive.
 */
export async function withMemcached<T>(
  servers: string[],
  work: (memcached: Memcached) => Promise<T>,
): Promise<T> {
  if (servers.length === 0) throw new Error('No memcached server is set.');
  const client = memjs.Client.create(servers.join(','), {
    retries: 1,
    timeout: DEADLINE_SECONDS,
    logger: { log: () => {} },
  });
  const failures = new Map<unknown, unknown>();

  async function call<Result>(key: string, command: () => Promise<Result>): Promise<Result> {
    const server = client.getServer(key);
    if (failures.has(server)) throw failures.get(server);
    let timer: NodeJS.Timeout | undefined;
    // memjs never answers if the server closes the connection in mid-request.
    const deadline = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error('memcached did not answer.')), DEADLINE_SECONDS * 1000);
    });
    try {
      return await Promise.race([command(), deadline]);
    } catch (error) {
      failures.set(server, error);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  try {
    return await work({
      get: async (key) => (await call(key, () => client.get(key))).value ?? undefined,
      set: async (key, value, expires) => {
        await call(key, () => client.set(key, Buffer.from(value), { expires }));
      },
      next: async (key, expires) =>
        Number((await call(key, () => client.increment(key, 1, { initial: 1, expires }))).value),
      remove: async (key) => {
        await call(key, () => client.delete(key));
      },
    });
  } finally {
    // This destroys the socket, where close() would wait for a server that may be frozen.
    for (const server of client.servers) server.error(new Error('Closed.'));
  }
}
