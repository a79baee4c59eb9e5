import { useMemo } from 'preact/hooks';
import type { Folder, History, ListedReport } from '../../src/server/routes/report-schemas.js';
import type { Answer, Get } from '../api.js';
import { countOf } from '../format.js';
import { Chart } from '../parts/chart.js';
import { Card } from '../parts/layout.js';
import { Loaded } from '../parts/states.js';
import { lineOver } from '../parts/time-line.js';
import { subject } from './links.js';

/** A folder in each report that lists the same keys as the chosen one. */
export async function loadHistory(
  get: Get,
  reports: ListedReport[],
  chosen: ListedReport,
  folder: Folder,
): Promise<History> {
  const { prefix } = folder;
  // The list of reports has the whole bucket's totals already, even for those that have no index.
  const known = prefix
    ? (await get<History>('v1/reports/history', { ...subject(), prefix })).points
    : reports.flatMap(({ time, objects, bytes = null }) =>
        objects === undefined ? [] : { time, objects, bytes },
      );
  const byTime = new Map([...known, { ...folder, time: chosen.time }].map((point) => [point.time, point]));
  const times = reports
    .filter((report) => report.prefix === chosen.prefix)
    .map(({ time }) => time)
    .sort();
  const points = times
    .flatMap((time) => byTime.get(time) ?? [])
    .filter(({ bytes }) => bytes !== null || folder.bytes === null);
  const shown = new Set(points.map(({ time }) => time));
  return { points, unknown: reports.map(({ time }) => time).filter((time) => !shown.has(time)) };
}

export function Growth({ history }: { history: Answer<History> }) {
  return (
    <Card title="Growth" note="A point for each report">
      <Loaded answer={history}>{(data) => <GrowthChart {...data} />}</Loaded>
    </Card>
  );
}

function GrowthChart({ points, unknown }: History) {
  const data = useMemo(() => {
    const hasSizes = points.every(({ bytes }) => bytes !== null);
    const values = points.map(({ bytes, objects }) => (hasSizes ? (bytes ?? 0) : objects));
    return lineOver(
      points,
      [{ name: hasSizes ? 'Size' : 'Objects', colour: 0, values }],
      hasSizes ? 'bytes' : 'count',
    );
  }, [points]);
  return (
    <>
      {points.length > 1 && <Chart title="Growth over time" data={data} />}
      {points.length === 1 && unknown.length === 0 && (
        <p class="muted">The line begins with the second report.</p>
      )}
      {unknown.length > 0 && (
        <p class="muted">
          Left out: {countOf(unknown.length, 'report')} with another filter, with no index yet, or whose index
          lacks so small a folder. <code>stocktake report history</code> reads every report that is still
          there.
        </p>
      )}
    </>
  );
}
