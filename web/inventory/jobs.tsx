import { shellLine } from '../../src/base/shell.js';
import type { Job, JobDetails } from '../../src/server/routes/inventory-schemas.js';
import { useApi } from '../api.js';
import { formatCompact, formatCount, formatDuration } from '../format.js';
import { Card } from '../parts/layout.js';
import { Empty, Loaded } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { BucketLink, RelativeTime, State } from './run.js';

const LIMIT = 20;
const REFRESH_MS = 3000;

const COLUMNS: Column<Job>[] = [
  { name: 'Bucket', cell: ({ bucket, id }) => <BucketLink bucket={bucket} id={id} /> },
  { name: 'State', cell: (job) => <State job={job} /> },
  {
    name: 'Progress',
    cell: (job) => (job.endedAt ? <Outcome job={job} /> : <Progress key={job.job} job={job} />),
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

/** The latest jobs of one bucket, or of all. */
export function Jobs({ bucket }: { bucket?: string }) {
  const jobs = useApi<Job[]>('v1/jobs', { bucket, limit: LIMIT }, REFRESH_MS);
  return (
    <Card title="Jobs" note={<span class="badge live">Live</span>}>
      <Loaded answer={jobs}>
        {(rows) =>
          rows.length > 0 ? (
            <Table columns={rows[0]?.temporalUrl ? COLUMNS : COLUMNS.slice(0, -1)} rows={rows} />
          ) : (
            <Empty
              title="No jobs lately"
              command={`stocktake inventory schedule trigger --bucket ${shellLine([bucket ?? 'photos'])}`}
            >
              To run a configuration now:
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function Outcome({ job: { state, objects, files, error } }: { job: Job }) {
  if (state !== 'Done') return <small class="reason">{error ?? 'No report was made.'}</small>;
  return (
    <>
      {formatCount(objects)} objects in {formatCount(files)} {files === 1 ? 'file' : 'files'}
    </>
  );
}

/** A list has a job's progress as of its last step. This asks the job itself. */
function Progress({ job }: { job: Job }) {
  const { data } = useApi<JobDetails>('v1/job', { job: job.job }, REFRESH_MS);
  const {
    objects,
    estimatedObjects,
    objectsPerSecond,
    secondsLeft,
    waitingFor,
    retries,
  }: Job & Partial<JobDetails> = data ?? job;
  const facts = [
    `${formatCount(objects)} ${estimatedObjects ? `of about ${formatCompact(estimatedObjects)} ` : ''}objects`,
    objectsPerSecond && `${formatCompact(objectsPerSecond)} a second`,
    secondsLeft && `${formatDuration(secondsLeft)} left`,
    waitingFor && `waiting for ${waitingFor}`,
    retries?.[0] && `trying again: ${retries[0].reason}`,
  ];
  return (
    <>
      {estimatedObjects && <progress aria-label="Objects read" value={objects} max={estimatedObjects} />}
      <small class="reason">{facts.filter(Boolean).join(' · ')}</small>
    </>
  );
}
