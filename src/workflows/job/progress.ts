import { defineSearchAttributeKey } from '@temporalio/common';
import {
  defineQuery,
  defineSignal,
  setCurrentDetails,
  setHandler,
  upsertMemo,
  upsertSearchAttributes,
} from '@temporalio/workflow';
import { BUCKET_ATTRIBUTE, STATE_ATTRIBUTE } from '../../base/search-attributes.js';
import type { JobState } from '../../inventory/job/summary.js';
import {
  codeSpan,
  type JobInput,
  type JobProgress,
  PAUSE_SIGNAL,
  PROGRESS_QUERY,
  RESUME_SIGNAL,
  THROTTLE_SIGNAL,
} from './protocol.js';

/**
 * Each entry in the memo is an event in the history, so a mere count goes there only once it has grown this much. The
 * time must not decide: a worker that takes a job over can see an earlier time than a later replay does.
 */
const MEMO_GROWTH = { factor: 1.05, objects: 10_000 };
/** Jobs that 0.1.0 began go by the time, as their histories do. */
const MEMO_INTERVAL_MS = 10_000;

/** Changes the job's progress, and shows it to the Temporal UI and to lists of jobs. */
export type Update = (changes?: Partial<JobProgress>, event?: 'waits') => void;

/**
 * Lets clients see and steer the job. Lists learn of one of the `briefStates` only when the job `waits` in it for an
 * activity, since it may be over before Temporal has stored it.
 */
export function trackProgress(
  { job, listing, localSteps }: JobInput,
  progress: JobProgress,
  briefStates: JobState[] = [],
): Update {
  let listed = { state: '', at: 0, objects: 0 };

  const update: Update = (changes, event) => {
    Object.assign(progress, changes);
    setCurrentDetails(describeProgress(progress));
    const state = progress.paused && !progress.endedAt ? 'Paused' : progress.state;
    const isStale = localSteps
      ? progress.objects >= listed.objects * MEMO_GROWTH.factor + MEMO_GROWTH.objects
      : Date.now() - listed.at >= MEMO_INTERVAL_MS;
    const due = state !== listed.state || isStale;
    const isBrief = state !== 'Paused' && listed.state !== 'Paused' && briefStates.includes(state);
    if (!listing || !due || (isBrief && event !== 'waits')) return;
    upsertMemo({ job, progress });
    if (listing === 'searchable' && state !== listed.state) {
      upsertSearchAttributes([
        { key: defineSearchAttributeKey(BUCKET_ATTRIBUTE, 'KEYWORD'), value: job.bucket },
        { key: defineSearchAttributeKey(STATE_ATTRIBUTE, 'KEYWORD'), value: state },
      ]);
    }
    listed = { state, at: Date.now(), objects: progress.objects };
  };

  const steer = (changes: Partial<JobProgress>): void => {
    const differs = Object.entries(changes).some(([name, to]) => progress[name as keyof JobProgress] !== to);
    if (differs) update({ ...changes, paceFrom: undefined });
  };
  setHandler(defineQuery<JobProgress>(PROGRESS_QUERY), () => progress, {
    description: 'The state and the counts',
  });
  setHandler(defineSignal(PAUSE_SIGNAL), () => steer({ paused: true }), { description: 'Stop reading' });
  setHandler(defineSignal(RESUME_SIGNAL), () => steer({ paused: false }), { description: 'Read on' });
  setHandler(
    defineSignal<[unknown]>(THROTTLE_SIGNAL),
    // Anyone can type a signal into the UI, and a bad limit must not stall the job.
    (limit) => {
      if (!limit) steer({ rowsPerSecond: undefined });
      else if (Number(limit) >= 1) steer({ rowsPerSecond: Math.round(Number(limit)) });
    },
    { description: 'Limit the rows a second, or lift the limit with null' },
  );
  return update;
}

function describeProgress(progress: JobProgress): string {
  const { state, paused, objects, estimatedObjects, files, rowsPerSecond, waitingFor, result } = progress;
  const count = (number: number): string => String(number).replace(/\B(?=(\d{3})+$)/g, ',');
  const running = !progress.endedAt;
  const share = Math.min(99, Math.floor((100 * objects) / estimatedObjects));
  return [
    `**${state}**${running && paused ? ', paused' : ''}: ${count(objects)} objects in ${count(files)} files`,
    running && estimatedObjects > 0 && `${share}% of about ${count(estimatedObjects)} objects`,
    running && rowsPerSecond && `Limited to ${count(rowsPerSecond)} rows a second`,
    running && waitingFor && `Waiting for ${waitingFor}`,
    result && `Report: ${codeSpan(result.manifest, 2000)}`,
    progress.error && codeSpan(progress.error, 2000),
  ]
    .filter(Boolean)
    .join('\n\n');
}
