import { ApplicationFailure, Context } from '@temporalio/activity';
import { messageOf, PermanentError } from '../base/errors.js';

export interface ActivityContext {
  /** Aborted when the activity is cancelled or has timed out, or its worker stops. */
  signal: AbortSignal;
  /** Sets what the next heartbeats carry. */
  report(details: unknown): void;
}

const HEARTBEAT_INTERVAL_MS = 500;

/** Runs an activity's work with heartbeats, and lets only a plain message with no secret into the history. */
export async function runActivity<T>(work: (context: ActivityContext) => Promise<T>): Promise<T> {
  const context = Context.current();
  let details: unknown;
  const timer = setInterval(() => context.heartbeat(details), HEARTBEAT_INTERVAL_MS);
  try {
    return await work({
      signal: context.cancellationSignal,
      report: (latest) => {
        details = latest;
      },
    });
  } catch (error) {
    context.cancellationSignal.throwIfAborted();
    const failure = ApplicationFailure.create({
      message: messageOf(error),
      type: error instanceof Error ? error.name : 'Error',
      nonRetryable: error instanceof PermanentError,
    });
    failure.stack = '';
    throw failure;
  } finally {
    clearInterval(timer);
  }
}

/** Activities of the same names that fail at once. That is as intended, so it is not logged. */
export function declining(activities: object, message: string): Record<string, () => Promise<never>> {
  const decline = () => Promise.reject(ApplicationFailure.create({ message, category: 'BENIGN' }));
  return Object.fromEntries(Object.keys(activities).map((name) => [name, decline]));
}
