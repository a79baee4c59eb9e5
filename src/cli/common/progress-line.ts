import type { JobDetails } from '../../temporal/job-types.js';
import type { Progress } from './progress.js';
import { counted } from './terminal.js';

type Status = Pick<
  JobDetails,
  'state' | 'paused' | 'objects' | 'estimatedObjects' | 'waitingFor' | 'retries'
>;

export function showStatus(progress: Progress, bucket: string, status: Status): void {
  const { objects, estimatedObjects } = status;
  const fraction = estimatedObjects ? Math.min(0.99, objects / estimatedObjects) : undefined;
  progress.update(`${bucket}: ${describe(status)}`, status.state === 'Done' ? 1 : fraction);
}

function describe({ state, paused, objects, waitingFor, retries: [retry] }: Status): string {
  if (retry) return `waiting to try again: ${retry.reason}`;
  const note = paused ? ', paused' : waitingFor ? `, waiting for ${waitingFor}` : '';
  return `${state}, ${counted(objects, 'object')}${note}`;
}
