import { CancellationScope, CancelledFailure } from '@temporalio/workflow';
import type { Update } from './progress.js';
import type { JobInput, JobProgress } from './protocol.js';

/** What a run of any kind of job has. */
export interface JobContext {
  input: JobInput;
  progress: JobProgress;
  update: Update;
}

/** An activity may finish although it was cancelled, and neither the checksum nor a new history would notice. */
export function stopIfCancelled(): void {
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('The job was cancelled.');
}
