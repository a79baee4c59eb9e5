import { shellLine } from '../../src/base/shell.js';
import type { ReportList } from '../../src/server/routes/inventory-schemas.js';
import { href, parameters, useApi } from '../api.js';
import { formatBytes, formatCompact, formatCount, formatMoment, formatShare, localTime } from '../format.js';
import { Chart } from '../parts/chart.js';
import { Card, type Figure, Figures, Heading } from '../parts/layout.js';
import { Empty, Loaded } from '../parts/states.js';
import { Breakdown } from './breakdown.js';
import { Jobs } from './jobs.js';

type Report = ReportList[number];

const REFRESH_MS = 15_000;
const MONTH_MS = 30 * 86_400_000;

/** What one configuration's reports say of its bucket. */
export function BucketPage({ bucket, id }: { bucket: string; id: string }) {
  const reports = useApi<ReportList>('v1/reports', { bucket, id }, REFRESH_MS);
  return (
    <>
      <Heading title={bucket} parent={{ name: 'Inventory', href: href('inventory', { tz: parameters.tz }) }}>
        <span class="muted">Configuration {id}</span>
      </Heading>
      <Loaded answer={reports}>
        {([newest, ...older]) =>
          newest ? (
            <>
              <Figures figures={figuresOf(newest, older)} />
              <Growth reports={[newest, ...older].filter(({ objects }) => objects !== undefined).reverse()} />
              <Breakdown key={newest.time} bucket={bucket} id={id} />
            </>
          ) : (
            <Card title="Growth">
              <Empty
                title="No report yet"
                command={`stocktake inventory schedule trigger ${shellLine(['--bucket', bucket, '--id', id])}`}
              >
                To make one now:
              </Empty>
            </Card>
          )
        }
      </Loaded>
      <Jobs bucket={bucket} />
    </>
  );
}

function figuresOf(newest: Report, older: Report[]): Figure[] {
  const { time, objects, bytes } = newest;
  const earlier =
    older.findLast((report) => Date.parse(time) - Date.parse(report.time) <= MONTH_MS) ?? older[0];
  const figure = (name: string, key: 'objects' | 'bytes', format: (value: number) => string): Figure => {
    const [now, then] = [newest[key], earlier?.[key]];
    if (now === undefined) return { name, value: '–', note: 'Not in this report' };
    if (!earlier || !then) return { name, value: format(now) };
    const change = `${now < then ? '−' : '+'}${formatShare(Math.abs(now / then - 1))}`;
    return { name, value: format(now), note: `${change} since ${localTime(earlier.time).toFormat('d LLL')}` };
  };
  return [
    figure('Size', 'bytes', formatBytes),
    figure('Objects', 'objects', formatCount),
    {
      name: 'Average object',
      value: objects && bytes !== undefined ? formatBytes(Math.round(bytes / objects)) : '–',
    },
    {
      name: 'Reports',
      value: formatCount(older.length + 1),
      note: `Newest: ${formatMoment(time).slice(0, -3)}`,
    },
  ];
}

/** `reports` are oldest first. */
function Growth({ reports }: { reports: Report[] }) {
  const hasSizes = reports.at(-1)?.bytes !== undefined;
  const shown = hasSizes ? reports.filter(({ bytes }) => bytes !== undefined) : reports;
  const times = shown.map(({ time }) => Date.parse(time));
  const values = shown.map(({ bytes, objects }) => (hasSizes ? bytes : objects) ?? 0);
  const isBrief = (times.at(-1) ?? 0) - (times[0] ?? 0) < 2 * 86_400_000;
  return (
    <Card title="Growth" note="A point for each report">
      <Chart
        title="Growth over time"
        type="line"
        times={times}
        series={[{ name: hasSizes ? 'Size' : 'Objects', colour: 0, values }]}
        formatTime={(time, length) =>
          length === 'long' ? formatMoment(time) : localTime(time).toFormat(isBrief ? 'HH:mm' : 'd LLL')
        }
        formatValue={(value, length) =>
          (hasSizes ? formatBytes : length === 'long' ? formatCount : formatCompact)(value)
        }
        step={hasSizes ? 2 ** Math.ceil(Math.log2(Math.max(5, ...values) / 5)) : undefined}
      />
    </Card>
  );
}
