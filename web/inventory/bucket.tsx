import { useEffect, useRef } from 'preact/hooks';
import { shellLine } from '../../src/base/shell.js';
import type { DestinationInfo, HoldStatus, ListedReport } from '../../src/server/routes/report-schemas.js';
import { changedHref, pageHref, parameters } from '../address.js';
import { useApi } from '../api.js';
import { countOf, formatBytes } from '../format.js';
import { Card, Heading } from '../parts/layout.js';
import { Empty, Loaded, Notice } from '../parts/states.js';
import { Name } from '../parts/text.js';
import { FolderView } from './folder.js';
import { Jobs } from './jobs.js';
import { folderHref, openFolder, subject } from './links.js';
import { ReportControls } from './report-controls.js';
import { DestinationNote } from './run.js';

const REFRESH_MS = 15_000;

/** What the reports of one configuration or job say of a bucket, or of one of its folders. */
export function BucketPage() {
  const { bucket, id } = subject();
  const place = useApi<DestinationInfo>('v1/destination', subject(), REFRESH_MS);
  const reports = useApi<ListedReport[]>('v1/reports', { ...subject(), pruned: 'true' }, REFRESH_MS);
  const chosen = reports.data?.find(({ report }) => (parameters.report ?? report) === report);
  const filter = reports.data && (chosen ?? place.data?.configuration)?.prefix;
  const prefix = openFolder();
  useFocusOnHeading(prefix);

  const names = [bucket, ...(prefix.match(/[^/]*\//g) ?? [])];
  const above = names
    .slice(0, -1)
    .map((name, depth) => ({ name, href: folderHref(names.slice(1, depth + 1).join('')) }));
  return (
    <>
      <Heading
        title={names.at(-1) ?? bucket}
        kind={prefix ? 'Folder' : 'Bucket'}
        parents={[{ name: 'Inventory', href: pageHref('inventory') }, ...above]}
        note={<DestinationNote id={id} place={place.data} />}
      >
        {reports.data && chosen && <ReportControls reports={reports.data} chosen={chosen} />}
      </Heading>
      {filter && (
        <Notice>
          Only keys that begin with{' '}
          <strong>
            <Name text={filter} />
          </strong>{' '}
          are listed, so no figure here counts the rest of the bucket.
        </Notice>
      )}
      {place.data && <Hold folder={place.data.folder} />}
      <Loaded answer={reports}>
        {(all) => (chosen ? <FolderView reports={all} chosen={chosen} /> : <NoReport place={place.data} />)}
      </Loaded>
      {place.data && <Jobs filter={{ bucket, id, destination: place.data.destination, kind: 'inventory' }} />}
    </>
  );
}

/** After a step into a folder, its name and totals are what the eye and a screen reader meet first. */
function useFocusOnHeading(prefix: string): void {
  const last = useRef(prefix);
  useEffect(() => {
    if (last.current === prefix) return;
    last.current = prefix;
    document.querySelector('h1')?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [prefix]);
}

function Hold({ folder }: { folder: string }) {
  const { data, error } = useApi<HoldStatus>('v1/reports/hold', subject(), REFRESH_MS);
  if (!data?.hold)
    return error ? <Notice tone="warn">Whether the bucket has shrunk is not known. {error}</Notice> : null;
  const { before, after } = data.hold;
  const amount = ({ objects, bytes }: typeof before): string =>
    countOf(objects, 'object') + (bytes === undefined ? '' : ` (${formatBytes(bytes)})`);
  const comparison = { report: after.report, earlier: before.report, sort: 'growth', reverse: 'true' };
  return (
    <Notice tone="warn">
      The bucket shrank from {amount(before)} to {amount(after)}.{' '}
      <a href={changedHref({ ...comparison, prefix: undefined, offset: undefined })}>
        See which folders lost most
      </a>
      . No report from before is pruned until you run:
      <pre>{shellLine(['stocktake', 'report', 'release', folder])}</pre>
    </Notice>
  );
}

function NoReport({ place }: { place: DestinationInfo | undefined }) {
  const { bucket, id } = subject();
  const trigger = `stocktake inventory schedule trigger ${shellLine(['--bucket', bucket, '--id', id])}`;
  return (
    <Card title="Folders">
      {parameters.report ? (
        <Empty title="This report is not there">
          It may have been removed.{' '}
          <a href={changedHref({ report: undefined, earlier: undefined })}>Show the newest</a>
        </Empty>
      ) : (
        <Empty title="No report yet" command={place?.configuration && trigger}>
          {place?.configuration && 'To make one now:'}
        </Empty>
      )}
    </Card>
  );
}
