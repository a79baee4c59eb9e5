import type { ComponentChildren } from 'preact';
import type { ListName } from '../../src/inventory/job/summary.js';
import type { Reconciliation } from '../../src/server/routes/report-schemas.js';
import { href } from '../address.js';
import { countOf, formatBytes, formatCount, formatDuration } from '../format.js';
import { subject } from '../inventory/links.js';
import { Card, Figures } from '../parts/layout.js';
import { Notice } from '../parts/states.js';
import { LongText, Name } from '../parts/text.js';

interface Kind {
  list: ListName;
  name: string;
  meaning: string;
  colour: number;
}

export const FAULTS: Kind[] = [
  { list: 'orphans', name: 'Orphans', meaning: 'In the bucket, and no row names them.', colour: 2 },
  { list: 'missing', name: 'Missing', meaning: 'A row names them, and the bucket lacks them.', colour: 3 },
  {
    list: 'mismatched',
    name: 'Mismatched',
    meaning: 'Both have them, with different sizes or ETags.',
    colour: 4,
  },
];
const UNDATED: Kind = {
  list: 'undated',
  name: 'Undated',
  meaning: 'Missing or mismatched, but their rows have no time, so they may be uploads in progress.',
  colour: 0,
};

/** One run's totals, then the children, then its lists. */
export function Findings({ run, children }: { run: Reconciliation; children: ComponentChildren }) {
  const faults = FAULTS.map(({ list, name }) => {
    const { objects, bytes } = run[list];
    return { name, value: formatCount(objects), note: objects > 0 && bytes !== null && formatBytes(bytes) };
  });
  const kinds = [...FAULTS, UNDATED].filter(({ list }) => run[list].objects > 0);
  return (
    <>
      {run.warning && (
        <Notice tone="bad">
          <bdi class="name">{run.warning}</bdi>
        </Notice>
      )}
      <Figures figures={[{ name: 'Matched', value: formatCount(run.matched) }, ...faults]} />
      <Notice>
        <Name text={run.source} /> was compared with <Name text={run.with} />. Not judged:{' '}
        {formatCount(run.tooNew)} that may have changed within the grace period of{' '}
        {formatDuration(run.graceSeconds)}, and {formatCount(run.ignored)} ignored.
      </Notice>
      {children}
      <div class="columns">
        {kinds.map((kind) => (
          <List key={kind.list} run={run} kind={kind} />
        ))}
      </div>
    </>
  );
}

function List({ run, kind: { list, name, meaning } }: { run: Reconciliation; kind: Kind }) {
  const [examples, { objects }, { skipped }] = [run.examples[list], run[list], run.keyLists];
  const files = { 'JSON Lines': list, ...(list === 'orphans' && { rclone: 'rclone', 'S3 Batch': 'batch' }) };
  return (
    <Card title={name} note={examples.length < objects && `${examples.length} of ${formatCount(objects)}`}>
      <p class="muted">{meaning}</p>
      <ul class="keys">
        {examples.map((key) => (
          <li key={key}>
            <LongText text={key} />
          </li>
        ))}
      </ul>
      <nav class="downloads" aria-label={`Download the list: ${name}`}>
        {Object.entries(files).map(([format, file]) => (
          <a
            key={file}
            class="button"
            href={href('v1/reconciliations/list', { ...subject(), run: run.run, list: file })}
            download
          >
            <span aria-hidden="true">↓</span> {format}
          </a>
        ))}
      </nav>
      {list === 'orphans' && skipped > 0 && (
        <p class="muted">The list for rclone lacks {countOf(skipped, 'key')} that it would misread.</p>
      )}
    </Card>
  );
}
