// How a run of a job is shown, wherever it appears.
import type { Job } from '../../src/server/routes/inventory-schemas.js';
import { href, parameters } from '../api.js';
import { formatMoment, localTime } from '../format.js';

const TONES: Partial<Record<Job['state'], string>> = {
  Done: 'good',
  Failed: 'bad',
  FailedOnQuota: 'bad',
  Cancelled: '',
  Terminated: '',
};

export function State({ job: { state, paused, stopped } }: { job: Job }) {
  if (stopped || paused) return <span class="badge warn">{stopped ? 'Stopped' : 'Paused'}</span>;
  return (
    <span class={`badge ${TONES[state] ?? 'busy'}`}>{state === 'FailedOnQuota' ? 'Over quota' : state}</span>
  );
}

export function RelativeTime({ time }: { time: string }) {
  return (
    <time dateTime={time} title={formatMoment(time)}>
      {localTime(time).toRelative({ rounding: 'round' })}
    </time>
  );
}

export function bucketHref(bucket: string, id: string, prefix?: string): string {
  return href('inventory', { bucket, id, prefix, tz: parameters.tz });
}

export function BucketLink({ bucket, id }: { bucket: string; id: string }) {
  return (
    <>
      <a href={bucketHref(bucket, id)}>{bucket}</a>
      <small>{id}</small>
    </>
  );
}
