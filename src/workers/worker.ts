import { fileURLToPath } from 'node:url';
import {
  DefaultLogger,
  IllegalStateError,
  NativeConnection,
  Runtime,
  type RuntimeOptions,
  Worker,
  type WorkerOptions,
} from '@temporalio/worker';
import { messageOf } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import type { TemporalConfig } from '../temporal/config.js';

export const WORKFLOW_BUNDLE = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));

/** What the SDK says of things that are as intended, such as a role without workflows. */
const ROUTINE = /^(No .* registered, not polling|Worker state changed)/;

/** One task queue's worker. With `workflows`, it runs them from the prebuilt bundle. */
export interface QueueWorker extends Omit<WorkerOptions, 'connection' | 'namespace'> {
  workflows?: boolean;
}

/**
 * Sends the SDK's logs to ours, and leaves signals to the caller. From here until the last connection closes,
 * the runtime keeps the process alive, so nothing that can fail may come between this and connecting.
 *
 * A process has one runtime. If another run or the host program has installed it, that one serves as it is.
 */
function installRuntime(log: Logger): void {
  const levels = { TRACE: 'trace', DEBUG: 'debug', INFO: 'info', WARN: 'warn', ERROR: 'error' } as const;
  const options: RuntimeOptions = {
    logger: new DefaultLogger('INFO', ({ level, message, meta }) => {
      const { taskToken: _, ...details } = meta ?? {};
      if (details.error) details.error = messageOf(details.error);
      log[ROUTINE.test(message) ? 'debug' : levels[level]](details, message);
    }),
    telemetryOptions: { logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } },
    shutdownSignals: [],
  };
  try {
    Runtime.install(options);
  } catch (error) {
    if (!(error instanceof IllegalStateError)) throw error;
  }
}

/** Runs a process's workers until `until` settles, then drains them and gives its outcome. */
export async function runWorkers<T>(
  temporal: TemporalConfig,
  queues: QueueWorker[],
  log: Logger,
  until: () => Promise<T>,
): Promise<T> {
  installRuntime(log);
  const connection = await NativeConnection.connect(temporal.connectionOptions);
  const running = new Map<Worker, Promise<void>>();
  try {
    for (const { workflows, ...options } of queues) {
      const workflowBundle = workflows ? { codePath: WORKFLOW_BUNDLE } : undefined;
      const worker = await Worker.create({
        connection,
        namespace: temporal.namespace,
        workflowBundle,
        ...options,
      });
      running.set(worker, worker.run());
    }
    const crashed = Promise.all(running.values()).then(() =>
      Promise.reject(new Error('The workers stopped.')),
    );
    return await Promise.race([until(), crashed]);
  } finally {
    for (const worker of running.keys()) if (worker.getState() === 'RUNNING') worker.shutdown();
    await Promise.allSettled(running.values());
    await connection.close();
  }
}
