import { type AddressInfo, isIPv6 } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { messageOf, PermanentError } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import type { Settings } from '../settings/settings.js';
import { createApp } from './app.js';
import { openBackends } from './backends/backends.js';
import { createGuards } from './http/access.js';
import { listenForStatsd, type StatsdListener } from './statsd/statsd.js';

export interface ServerOptions {
  host: string;
  port: number;
  /** The memory that undelivered events may take. */
  bufferMib: number;
  statsdPort?: number;
  statsdAllow?: string[];
}

export interface RunningServer {
  url: string;
  statsd?: string;
  /** Answers the requests that it has, and delivers the events that it holds. */
  close(): Promise<void>;
}

/** A little longer than a request waits for Temporal. */
const DRAIN_LIMIT_MS = 22_000;

export async function startServer(
  options: ServerOptions,
  settings: Settings,
  log: Logger,
): Promise<RunningServer> {
  const { host, port, bufferMib, statsdPort, statsdAllow } = options;
  const guards = createGuards(settings, host);
  const backends = openBackends(settings, bufferMib * 2 ** 20, log);
  const app = await createApp(settings, guards, backends, log);
  let statsd: StatsdListener | undefined;
  async function close(): Promise<void> {
    await Promise.all([drain(app), statsd?.close()]);
    await backends.close();
  }

  try {
    if (statsdPort !== undefined)
      statsd = await listenForStatsd(
        { host, port: statsdPort, allow: statsdAllow },
        backends.relay.logAt,
        log,
      );
    await app.listen({ host, port });
  } catch (error) {
    await close();
    if (error instanceof PermanentError) throw error;
    throw new PermanentError(`Cannot listen there (${messageOf(error)}). Choose another port or address.`);
  }
  const url = `http://${isIPv6(host) ? `[${host}]` : host}:${(app.server.address() as AddressInfo).port}`;
  return { url, statsd: statsd?.address, close };
}

/** Closing alone would wait for each connection that was busy at that moment to time out. */
async function drain(app: FastifyInstance): Promise<void> {
  const sweep = setInterval(() => app.server.closeIdleConnections(), 50);
  const limit = setTimeout(() => app.server.closeAllConnections(), DRAIN_LIMIT_MS);
  await app.close();
  clearInterval(sweep);
  clearTimeout(limit);
}
