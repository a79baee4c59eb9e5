// How a run of a job is shown, wherever it appears.
import { shownState } from '../../src/inventory/job/summary.js';
import type { Job } from '../../src/server/routes/inventory-schemas.js';
import type { DestinationInfo } from '../../src/server/routes/report-schemas.js';
import { pageHref } from '../address.js';
import { countOf, formatCount, formatMoment } from '../format.js';
import { Name } from '../parts/text.js';

export const PATHS = { inventory: 'inventory', reconcile: 'reconciliations' };

export type JobKind = keyof typeof PATHS;

const TONES: Partial<Record<ReturnType<typeof shownState>, string>> = {
  Done: 'good',
  Failed: 'bad',
  FailedOnQuota: 'bad',
  Cancelled: 'plain',
  Terminated: 'plain',
  Paused: 'warn',
  Stopped: 'warn',
};

export function State({ job }: { job: Job }) {
  const state = shownState(job);
  const tone = job.warning || job.hold ? 'warn' : (TONES[state] ?? 'busy');
  return <span class={`badge ${tone}`}>{state === 'FailedOnQuota' ? 'Over quota' : state}</span>;
}

/** The page of a run's own report or lists, or if it made none, of the others at its destination. */
export function runHref({ bucket, id, destination, manifest, reconciled, with: store }: Job): string {
  const folderOf = (file: string | undefined): string | undefined => file?.split('/').at(-2);
  const own = { report: folderOf(manifest), run: folderOf(reconciled?.orphans.list) };
  return pageHref(PATHS[store ? 'reconcile' : 'inventory'], { bucket, id, destination, ...own });
}

export function describeFaults({
  orphans,
  missing,
  mismatched,
  undated,
}: NonNullable<Job['reconciled']>): string {
  const others = Object.entries({ missing, mismatched, ...(undated.objects > 0 && { undated }) });
  const words = others.map(([name, { objects }]) => `${formatCount(objects)} ${name}`);
  return [countOf(orphans.objects, 'orphan'), ...words].join(', ');
}

/** Tells apart the pages of one bucket. */
export function DestinationNote({ id, place }: { id: string; place: DestinationInfo | undefined }) {
  if (!place) return <Name text={id} />;
  const { destination, configuration } = place;
  const next = configuration?.nextRunAt;
  const when = configuration
    ? `${configuration.schedule.replace(/.* .*/, 'Cron "$&"')}, ${next ? `next on ${formatMoment(next)}` : 'disabled'}`
    : 'Run by hand';
  return (
    <>
      <Name text={id} /> · <Name text={destination} /> · {when}
    </>
  );
}

export function BucketLink({ bucket, id, href }: { bucket: string; id: string; href: string }) {
  return (
    <>
      <a href={href}>
        <Name text={bucket} />
      </a>
      <small>
        <Name text={id} />
      </small>
    </>
  );
}

/** Says that figures are of a part of the bucket. */
export function Filter({ prefix }: { prefix: string | undefined }) {
  return prefix ? (
    <small>
      Only <Name text={prefix} />
    </small>
  ) : null;
}
