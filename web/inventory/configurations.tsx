import type { Job, SchedulePage } from '../../src/server/routes/inventory-schemas.js';
import { changedHref, offsetParameter, pageHref } from '../address.js';
import { useApi } from '../api.js';
import { formatBytes, formatCount } from '../format.js';
import { Pager } from '../parts/controls.js';
import { Card } from '../parts/layout.js';
import { Empty, Loaded, Notice } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { Name, RelativeTime } from '../parts/text.js';
import { useWorkerProblem } from '../workers.js';
import { BucketLink, describeFaults, Filter, type JobKind, PATHS, State } from './run.js';

const PAGE_SIZE = 15;
const REFRESH_MS = 10_000;

type Schedule = SchedulePage['schedules'][number];

const RUN_COLUMNS: Column<Schedule>[] = [
  {
    name: 'Bucket',
    cell: ({ bucket, id, kind }) => (
      <BucketLink bucket={bucket} id={id} href={pageHref(PATHS[kind], { bucket, id })} />
    ),
  },
  {
    name: 'Next run',
    cell: ({ enabled, nextRunAt }) =>
      nextRunAt ? (
        <RelativeTime time={nextRunAt} />
      ) : (
        <span class="badge plain">{enabled ? 'None' : 'Disabled'}</span>
      ),
  },
  {
    name: 'Last run',
    cell: ({ lastRun }) =>
      lastRun ? <RelativeTime time={lastRun.startedAt} /> : <span class="muted">None lately</span>,
  },
  { name: 'State', cell: ({ lastRun }) => lastRun && <State job={lastRun} /> },
];

const KINDS: Record<JobKind, { columns: Column<Schedule>[]; command: string; purpose: string }> = {
  inventory: {
    columns: [
      { name: 'Destination', cell: ({ lastRun }) => lastRun && <Name text={lastRun.destination} /> },
      {
        name: 'Objects',
        isNumber: true,
        cell: ({ lastRun }) => lastRun?.manifest && formatCount(lastRun.objects),
      },
      { name: 'Size', isNumber: true, cell: ({ lastRun }) => lastRun && <Size run={lastRun} /> },
    ],
    command: 'stocktake inventory schedule put --bucket photos --to s3://reports',
    purpose: 'To get a report of a bucket every night:',
  },
  reconcile: {
    columns: [
      { name: 'With', cell: ({ lastRun }) => lastRun?.with && <Name text={lastRun.with} /> },
      { name: 'Found', cell: ({ lastRun }) => lastRun?.reconciled && describeFaults(lastRun.reconciled) },
    ],
    command:
      'stocktake inventory schedule put --bucket photos --id check --with s3://media --to s3://reports',
    purpose: 'To compare the rows with a bucket every night:',
  },
};

function Size({ run: { objectBytes, prefix } }: { run: Job }) {
  return (
    <>
      {objectBytes !== undefined && formatBytes(objectBytes)}
      <Filter prefix={prefix} />
    </>
  );
}

export function Configurations({ kind }: { kind: JobKind }) {
  const { columns, command, purpose } = KINDS[kind];
  const offset = offsetParameter('offset');
  const page = useApi<SchedulePage>('v1/schedules', { kind, offset, limit: PAGE_SIZE }, REFRESH_MS);
  const problem = useWorkerProblem('workflow');
  return (
    <Card title="Configurations">
      <Loaded answer={page}>
        {({ total, schedules }) =>
          total > 0 ? (
            <>
              {problem && !page.error && <Notice tone="warn">{problem}</Notice>}
              {schedules.length > 0 && <Table columns={[...RUN_COLUMNS, ...columns]} rows={schedules} />}
              <Pager
                offset={offset}
                size={PAGE_SIZE}
                length={total}
                isLengthKnown
                hrefAt={(start) => changedHref({ offset: start })}
              />
            </>
          ) : (
            <Empty title="No configurations" command={command}>
              {purpose}
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
