import { shellLine } from '../../src/base/shell.js';
import type { Job, JobDetails } from '../../src/server/routes/inventory-schemas.js';
import { changedHref, offsetParameter, parameters, type Query } from '../address.js';
import { useApi } from '../api.js';
import { countOf, formatCompact, formatCount, formatDuration } from '../format.js';
import { Pager, Select } from '../parts/controls.js';
import { Card } from '../parts/layout.js';
import { Empty, Liveness, Loaded } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { LongText, Name, RelativeTime } from '../parts/text.js';
import { BucketLink, describeFaults, Filter, runHref, State } from './run.js';

const PAGE_SIZE = 20;
const REFRESH_MS = 3000;

const STATES = {
  All: undefined,
  Running: 'Running',
  Paused: 'Paused',
  Done: 'Done',
  Failed: 'Failed',
  'Over quota': 'FailedOnQuota',
  Cancelled: 'Cancelled',
  Terminated: 'Terminated',
};

const COLUMNS: Column<Job>[] = [
  { name: 'Bucket', cell: (job) => <BucketLink {...job} href={runHref(job)} /> },
  { name: 'Destination', cell: ({ destination }) => <Name text={destination} /> },
  { name: 'State', cell: (job) => <State job={job} /> },
  {
    name: 'Progress',
    cell: (job) => (
      <div class="reason">
        {job.endedAt ? <Outcome job={job} /> : <Progress job={job} />}
        <Filter prefix={job.prefix} />
        {job.with && (
          <small>
            With <Name text={job.with} />
          </small>
        )}
      </div>
    ),
  },
  { name: 'Started', cell: ({ startedAt }) => <RelativeTime time={startedAt} /> },
  {
    name: 'Time',
    isNumber: true,
    cell: ({ startedAt, endedAt }) =>
      formatDuration(((endedAt ? Date.parse(endedAt) : Date.now()) - Date.parse(startedAt)) / 1000),
  },
  {
    name: 'History',
    isNumber: true,
    cell: ({ temporalUrl }) => temporalUrl && <a href={temporalUrl}>Temporal ↗</a>,
  },
];

/** The jobs that match a filter of /v1/jobs: running ones first, then the latest. */
export function Jobs({ filter }: { filter: Query }) {
  const { state } = parameters;
  const offset = offsetParameter('jobs');
  const jobs = useApi<Job[]>('v1/jobs', { ...filter, state, offset, limit: PAGE_SIZE + 1 }, REFRESH_MS);
  const choices = Object.entries(STATES).map(([name, value]) => ({
    name,
    href: changedHref({ state: value, jobs: undefined }),
    isChosen: value === state,
  }));
  const note = (
    <>
      <Liveness answer={jobs} />
      <Select label="State" choices={choices} />
    </>
  );
  return (
    <Card title="Jobs" note={note}>
      <Loaded answer={jobs}>
        {(rows) => (
          <>
            {rows.length > 0 && (
              <Table
                columns={rows[0]?.temporalUrl ? COLUMNS : COLUMNS.slice(0, -1)}
                rows={rows.slice(0, PAGE_SIZE)}
                keyOf={({ job, run }) => job + run}
              />
            )}
            {rows.length === 0 && offset === 0 && <NoJobs filter={filter} />}
            <Pager
              offset={offset}
              size={PAGE_SIZE}
              length={offset + rows.length}
              hrefAt={(start) => changedHref({ jobs: start })}
            />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function NoJobs({ filter: { bucket, id, kind } }: { filter: Query }) {
  if (parameters.state) return <Empty title="Temporal remembers no job in this state" />;
  if (!bucket && kind === 'reconcile')
    return (
      <Empty
        title="No reconciliations lately"
        command="stocktake reconcile --source uploads --with s3://media"
      >
        To find the objects that no row names, and the rows whose objects are gone:
      </Empty>
    );
  const flags = ['--bucket', `${bucket ?? 'photos'}`, ...(id ? ['--id', `${id}`] : [])];
  return (
    <Empty title="No jobs lately" command={`stocktake inventory schedule trigger ${shellLine(flags)}`}>
      To run a configuration now:
    </Empty>
  );
}

function Outcome({ job: { state, objects, files, error, warning, hold, reconciled } }: { job: Job }) {
  const remark = state === 'Done' ? warning : (error ?? 'It did not finish.');
  return (
    <>
      {state === 'Done' &&
        (reconciled
          ? describeFaults(reconciled)
          : `${countOf(objects, 'object')} in ${countOf(files, 'file')}`)}
      {hold && <small>The bucket has shrunk sharply.</small>}
      {remark && (
        <small>
          <LongText text={remark} />
        </small>
      )}
    </>
  );
}

/** A list has a job's progress as of its last step. This asks the job itself. */
function Progress({ job }: { job: Job }) {
  const { data, error, isLate } = useApi<JobDetails>('v1/job', { job: job.job }, REFRESH_MS);
  const {
    objects,
    estimatedObjects,
    objectsPerSecond,
    secondsLeft,
    waitingFor,
    retries,
  }: Job & Partial<JobDetails> = (!error && !isLate && data) || job;
  const facts = [
    estimatedObjects
      ? `${formatCount(objects)} of about ${countOf(estimatedObjects, 'object', formatCompact)}`
      : countOf(objects, 'object'),
    objectsPerSecond && `${formatCompact(objectsPerSecond)} a second`,
    secondsLeft && `${formatDuration(secondsLeft)} left`,
    waitingFor && `waiting for ${waitingFor}`,
    retries?.[0] && `trying again: ${retries[0].reason}`,
  ];
  return (
    <>
      {estimatedObjects && <progress aria-label="Objects read" value={objects} max={estimatedObjects} />}
      <small>{facts.filter(Boolean).join(' · ')}</small>
    </>
  );
}
