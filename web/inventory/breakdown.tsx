import type { ReportSummary } from '../../src/server/routes/inventory-schemas.js';
import { getJson, parameters, useLoaded } from '../api.js';
import { formatBytes, formatCount } from '../format.js';
import { PALETTE_SIZE } from '../parts/chart.js';
import { Card } from '../parts/layout.js';
import { type Ranked, Ranking } from '../parts/ranking.js';
import { Loaded } from '../parts/states.js';
import { bucketHref } from './run.js';

const { prefix = '' } = parameters;

/** The newest report, or the part of it below the URL's prefix. */
export function Breakdown({ bucket, id }: { bucket: string; id: string }) {
  const summary = useLoaded(async () => {
    // The server keeps each request waiting for some seconds, so this is no busy loop.
    for (;;) {
      const answer = await getJson<ReportSummary | { reading: true }>('v1/reports/summary', {
        bucket,
        id,
        prefix,
      });
      if (!('reading' in answer)) return answer;
    }
  });
  return <Loaded answer={summary}>{(data) => <Rankings summary={data} bucket={bucket} id={id} />}</Loaded>;
}

function Rankings({ summary, bucket, id }: { summary: ReportSummary; bucket: string; id: string }) {
  const { byPrefix, otherPrefixes, byStorageClass, byAge } = summary;
  const total = summary.bytes ?? summary.objects;
  const measure = summary.bytes === null ? 'Objects' : 'Size';
  const folders = byPrefix.map((group): Ranked => {
    if (!group.name || group.name === prefix)
      return { ...amountOf(group), name: 'In no folder', colour: 'other' };
    return {
      ...amountOf(group),
      name: group.name.slice(prefix.length),
      href: bucketHref(bucket, id, group.name),
    };
  });
  if (otherPrefixes.objects > 0)
    folders.push({ ...amountOf(otherPrefixes), name: 'All others', colour: 'other' });
  const named = (groups: ReportSummary['byAge'], colourOf: (index: number) => number): Ranked[] =>
    groups.map((group, index) => ({
      ...amountOf(group),
      name: group.name ?? 'Unknown',
      colour: colourOf(index),
    }));
  const parent = prefix.replace(/[^/]*\/?$/, '');
  return (
    <div class="pair">
      <Card
        title={`${measure} by prefix`}
        note={
          prefix && (
            <>
              <bdi>{prefix}</bdi> · <a href={bucketHref(bucket, id, parent || undefined)}>Up</a>
            </>
          )
        }
      >
        {folders.length > 0 ? (
          <Ranking total={total} items={folders} />
        ) : (
          <p class="muted">There are no objects here.</p>
        )}
      </Card>
      <div class="stack">
        {byStorageClass.length > 0 && (
          <Card title={`${measure} by storage class`}>
            <Ranking total={total} items={named(byStorageClass, (index) => (index + 1) % PALETTE_SIZE)} />
          </Card>
        )}
        {byAge.length > 0 && (
          <Card title={`${measure} by age`}>
            <Ranking total={total} items={named(byAge, () => 0)} />
          </Card>
        )}
      </div>
    </div>
  );
}

function amountOf({ objects, bytes }: ReportSummary['otherPrefixes']): Pick<Ranked, 'amount' | 'text'> {
  return { amount: bytes ?? objects, text: bytes === null ? formatCount(objects) : formatBytes(bytes) };
}
