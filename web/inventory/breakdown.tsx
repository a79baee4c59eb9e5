import type { Folder, ReportSummary, Totals } from '../../src/server/routes/report-schemas.js';
import type { Query } from '../address.js';
import { useApi } from '../api.js';
import { countOf } from '../format.js';
import { Card } from '../parts/layout.js';
import { type Ranked, Ranking } from '../parts/ranking.js';
import { Loaded } from '../parts/states.js';
import { amountOf } from './amounts.js';
import { folderLink } from './links.js';

export function LargestFolders({ query, folder }: { query: Query; folder: Folder }) {
  const largest = useApi<Folder[]>('v1/reports/largest', query);
  return (
    <Card title="Largest folders" note="At any depth">
      <Loaded answer={largest}>
        {(folders) =>
          folders.length === 0 ? (
            <p class="muted">There is no large folder below this one.</p>
          ) : (
            <Ranking
              total={amountOf(folder).amount}
              items={folders.map((one) => ({ ...folderLink(one.prefix, folder.prefix), ...amountOf(one) }))}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

export function Breakdown({ summary }: { summary: ReportSummary }) {
  const { byStorageClass, byAge, bySize, versions } = summary;
  const ranked = (groups: (Totals & { name: string | null })[]): Ranked[] =>
    groups.map((group) => ({ name: group.name ?? 'Unknown', ...amountOf(group) }));
  const byState = versions
    ? [
        { ...versions.current, name: 'Current versions' },
        { ...versions.old, name: 'Old versions' },
      ]
    : [];
  const cards = [
    { title: 'By storage class', items: ranked(byStorageClass) },
    {
      title: 'By version',
      items: ranked(byState),
      note: versions && countOf(versions.deleteMarkers.objects, 'delete marker'),
    },
    { title: 'By age', items: ranked(byAge) },
    { title: 'By size of object', items: ranked(bySize) },
  ];
  return (
    <>
      {cards.map(
        ({ title, note, items }, index) =>
          items.length > 0 && (
            <Card key={title} title={title} note={note}>
              <Ranking
                total={amountOf(summary).amount}
                items={items.map((item) => ({ ...item, colour: index + 1 }))}
              />
            </Card>
          ),
      )}
    </>
  );
}
