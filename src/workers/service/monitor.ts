import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Client } from '@temporalio/client';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { messageOf, PermanentError } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { Outcomes } from '../outcomes.js';
import { inventoryMetrics } from './metrics.js';
import { watchReports } from './report-facts.js';

const TEMPORAL_WAIT_MS = 4000;

export interface Monitor {
  host: string;
  port: number;
  client: Client;
  /** Given if this worker should report on configurations and jobs. */
  outcomes?: Outcomes;
  phase(): 'starting' | 'ready' | 'draining';
  log: Logger;
}

/** Serves /healthz and /metrics. */
export async function startMonitor({ host, port, client, outcomes, phase, log }: Monitor): Promise<Server> {
  const ofProcess = new Registry();
  collectDefaultMetrics({ register: ofProcess });
  const reportsOf = watchReports(client, log);
  let collecting: Promise<Registry> | undefined;

  async function health(): Promise<[status: number, body: string]> {
    if (phase() !== 'ready') return [503, `${phase()}\n`];
    return client
      .withDeadline(Date.now() + TEMPORAL_WAIT_MS, () => client.workflowService.getSystemInfo({}))
      .then(
        () => [200, 'ok\n'],
        () => [503, 'Temporal does not answer\n'],
      );
  }

  async function metrics(): Promise<[status: number, body: string]> {
    // Scrapes that overlap share one look at Temporal.
    collecting ??=
      outcomes &&
      inventoryMetrics(client, outcomes, reportsOf).finally(() => {
        collecting = undefined;
      });
    const registries = collecting ? [ofProcess, await collecting] : [ofProcess];
    return [200, await Registry.merge(registries).metrics()];
  }

  const routes = new Map([
    ['/healthz', health],
    ['/metrics', metrics],
  ]);
  const server = createServer(async (request, response) => {
    const route = routes.get(request.url?.split('?')[0] ?? '');
    const [status, body] = (await route?.().catch((error): [number, string] => {
      log.warn({ error: messageOf(error) }, 'Cannot collect the metrics.');
      return [503, "Cannot collect the metrics. The worker's log says why.\n"];
    })) ?? [404, 'A worker serves /healthz and /metrics.\n'];
    response.writeHead(status, { 'Content-Type': ofProcess.contentType }).end(body);
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new PermanentError(`Cannot listen on ${host}:${port} (${error.code}). Give another --port.`);
  });
  return server;
}
