import type { ConfigurationPage } from '../../src/server/routes/inventory-schemas.js';
import { href, parameters, useApi } from '../api.js';
import { formatBytes, formatCount } from '../format.js';
import { Card } from '../parts/layout.js';
import { Empty, Loaded } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { BucketLink, RelativeTime, State } from './run.js';

const PAGE_SIZE = 15;
const REFRESH_MS = 10_000;
const offset = Number(parameters.offset ?? 0);

const COLUMNS: Column<ConfigurationPage['configurations'][number]>[] = [
  { name: 'Bucket', cell: ({ bucket, id }) => <BucketLink bucket={bucket} id={id} /> },
  {
    name: 'Reports',
    cell: ({ destination, schedule, format }) => (
      <>
        {destination}
        <small>
          {schedule} · {format}
        </small>
      </>
    ),
  },
  {
    name: 'Next run',
    cell: ({ nextRunAt }) =>
      nextRunAt ? <RelativeTime time={nextRunAt} /> : <span class="badge">Disabled</span>,
  },
  {
    name: 'Last run',
    cell: ({ lastRun }) =>
      lastRun ? (
        <>
          <State job={lastRun} /> <RelativeTime time={lastRun.startedAt} />
        </>
      ) : (
        <span class="muted">None lately</span>
      ),
  },
  {
    name: 'Objects',
    isNumber: true,
    cell: ({ lastRun }) => lastRun?.state === 'Done' && formatCount(lastRun.objects),
  },
  {
    name: 'Size',
    isNumber: true,
    cell: ({ lastRun }) => lastRun?.objectBytes !== undefined && formatBytes(lastRun.objectBytes),
  },
];

export function Configurations() {
  const page = useApi<ConfigurationPage>('v1/configurations', { offset, limit: PAGE_SIZE }, REFRESH_MS);
  return (
    <Card
      title="Configurations"
      note={page.data && page.data.total > PAGE_SIZE && <Pages total={page.data.total} />}
    >
      <Loaded answer={page}>
        {({ total, configurations }) =>
          total > 0 ? (
            <Table columns={COLUMNS} rows={configurations} />
          ) : (
            <Empty
              title="No configurations"
              command="stocktake inventory schedule put --bucket photos --to s3://reports"
            >
              To get a report of a bucket every night:
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function Pages({ total }: { total: number }) {
  const at = (start: number): string => href('inventory', { ...parameters, offset: Math.max(0, start) });
  return (
    <nav class="pages" aria-label="Pages">
      {offset > 0 && <a href={at(offset - PAGE_SIZE)}>Previous</a>}
      {offset + 1}–{Math.min(offset + PAGE_SIZE, total)} of {formatCount(total)}
      {offset + PAGE_SIZE < total && <a href={at(offset + PAGE_SIZE)}>Next</a>}
    </nav>
  );
}
