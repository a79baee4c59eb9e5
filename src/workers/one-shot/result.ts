import { isGrpcServiceError, isRetryableError, type WorkflowHandle } from '@temporalio/client';
import pRetry from 'p-retry';
import { messageOf } from '../../base/errors.js';
import { reasonOf } from '../../temporal/connect.js';
import type { RunEnvironment } from './environment.js';

/**
 * Waits for a job's result. The SDK gives up on an absent server in half a minute, but a shared one is waited for
 * like any other service. A private one that has gone will not come back.
 */
export async function resultOf<T>(
  handle: WorkflowHandle,
  { settings, temporal, say }: RunEnvironment,
  signal: AbortSignal,
): Promise<T> {
  for (;;) {
    try {
      return await handle.result();
    } catch (error) {
      if (!temporal.shared || !isOutage(error as Error) || signal.aborted) throw error;
      say(`Waiting for Temporal: ${reasonOf(messageOf((error as Error).cause))}`);
      await pRetry(() => handle.describe(), {
        retries: Infinity,
        maxTimeout: 1000,
        maxRetryTime: settings.waitSeconds * 1000,
        shouldRetry: ({ error }) => isOutage(error),
        signal,
      });
    }
  }
}

function isOutage({ cause }: Error): boolean {
  return isGrpcServiceError(cause) && isRetryableError(cause);
}
