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

/** A server has failed when it has answered no call for this long. */
const SILENCE_SECONDS = 3;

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
    conntimeout: SILENCE_SECONDS,
    // Its own limit runs from each request, and so cuts off a server that is working through a queue of them.
    timeout: 86_400,
    logger: { log: () => {} },
  });
  const failures = new Map<unknown, unknown>();
  const waiting = new Map<NodeJS.Timeout, unknown>();

  async function call<Result>(key: string, command: () => Promise<Result>): Promise<Result> {
    const server = client.getServer(key);
    if (failures.has(server)) throw failures.get(server);
    let timer!: NodeJS.Timeout;
    // memjs never answers if the server closes the connection in mid-request.
    const silence = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error('memcached did not answer.')), SILENCE_SECONDS * 1000);
    });
    waiting.set(timer, server);
    try {
      const result = await Promise.race([command(), silence]);
      for (const [other, itsServer] of waiting) if (itsServer === server) other.refresh();
      return result;
    } catch (error) {
      failures.set(server, error);
      throw error;
    } finally {
      clearTimeout(timer);
      waiting.delete(timer);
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
