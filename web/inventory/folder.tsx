import { DAY } from '../../src/base/zones.js';
import { DEFAULT_PRICE } from '../../src/reports/options.js';
import type {
  ColdShare,
  History,
  ListedReport,
  ReportSummary,
  Totals,
} from '../../src/server/routes/report-schemas.js';
import { href, parameters, type Query } from '../address.js';
import { useLoaded } from '../api.js';
import { formatBytes, formatChange, formatCost, formatCount, formatDay, formatShare } from '../format.js';
import { type Figure, Figures } from '../parts/layout.js';
import { Loaded, Notice } from '../parts/states.js';
import { amountOf, changeOf } from './amounts.js';
import { MonthlyBill } from './bill.js';
import { Breakdown, LargestFolders } from './breakdown.js';
import { Cold, coldDays, coldFigure } from './cold.js';
import { Growth, loadHistory } from './growth.js';
import { openFolder, subject } from './links.js';
import { comparableWith } from './report-controls.js';
import { type Listing, listingQuery, loadListing, Subfolders } from './subfolders.js';

/** Unless another report is chosen, growth is since the oldest one that is at most this much older. */
const GROWTH_MS = 30 * DAY;

interface FolderProps {
  reports: ListedReport[];
  chosen: ListedReport;
}

/** The URL's folder, as the chosen report has it. */
export function FolderView({ reports, chosen }: FolderProps) {
  const earlier = comparableWith(chosen, reports).find(({ report }) => report === parameters.earlier);
  const query = { ...subject(), report: chosen.report, prefix: openFolder(), price: parameters.price };
  const pageQuery = listingQuery(earlier?.report);
  const listing = useLoaded(href('', { ...query, ...pageQuery }), (get) =>
    loadListing(get, query, pageQuery),
  );
  return (
    <Loaded answer={listing}>
      {(data) => <Folder reports={reports} chosen={chosen} earlier={earlier} query={query} listing={data} />}
    </Loaded>
  );
}

/** The other questions are asked only once the list is there, so that they do not delay it. */
function Folder(props: FolderProps & { earlier?: ListedReport; query: Query; listing: Listing }) {
  const { reports, chosen, earlier, query, listing } = props;
  const { page } = listing;
  // A pruned report's index has only the totals of folders.
  const useUnlessPruned = <T,>(path: string, asked: Query) =>
    useLoaded<T | null>(href(path, asked), async (get) => (chosen.pruned ? null : get(path, asked)));
  const summary = useUnlessPruned<ReportSummary>('v1/reports/summary', query);
  const cold = useUnlessPruned<ColdShare>('v1/reports/cold', { ...query, days: coldDays() });
  const history = useLoaded(href(`${reports.length}`, query), (get) =>
    loadHistory(get, reports, chosen, page),
  );

  const hasSizes = page.bytes !== null;
  const base =
    page.earlier && earlier ? { ...page.earlier, time: earlier.time } : baseOf(history.data, chosen);
  const versions = summary.data?.versions;
  const figures: (Figure | false | undefined)[] = [
    hasSizes && {
      name: 'Size',
      value: amountOf(page).text,
      note: page.objects > 0 && `${formatBytes(Math.round((page.bytes ?? 0) / page.objects))} an object`,
    },
    {
      name: 'Objects',
      value: formatCount(page.objects),
      note: versions ? 'with old versions and delete markers' : !hasSizes && 'The report has no sizes',
    },
    base
      ? growthFigure(page, base)
      : { name: 'Growth', value: '–', note: history.data && 'Nothing earlier is known' },
    page.monthlyCost !== null && {
      name: 'Cost a month',
      value: formatCost(page.monthlyCost),
      note: `at ${parameters.price ?? DEFAULT_PRICE} a GiB`,
    },
    coldFigure(cold),
  ];
  return (
    <>
      {chosen.pruned && <Notice>This report is pruned. Only the totals of its folders are left.</Notice>}
      <Figures figures={figures.filter((figure) => !!figure)} />
      <Subfolders {...listing} />
      <Growth history={history} />
      <div class="columns">
        <div class="stack">
          <LargestFolders query={query} folder={page} />
          {!chosen.pruned && <Cold answer={cold} prefix={page.prefix} />}
          {hasSizes && <MonthlyBill reports={reports} prefix={page.prefix} />}
        </div>
        {!chosen.pruned && (
          <div class="stack">
            <Loaded answer={summary}>{(data) => data && <Breakdown summary={data} />}</Loaded>
          </div>
        )}
      </div>
    </>
  );
}

function baseOf(history: History | undefined, chosen: ListedReport): History['points'][number] | undefined {
  const before = history?.points.filter(({ time }) => time < chosen.time) ?? [];
  return before.find(({ time }) => Date.parse(chosen.time) - Date.parse(time) <= GROWTH_MS) ?? before.at(-1);
}

function growthFigure(now: Totals, earlier: Totals & { time: string }): Figure {
  const { amount, base, text } = changeOf(now, earlier);
  const share =
    amount !== 0 && base > 0 ? `${formatChange(amount / base, formatShare).replace(/^.(?=[<>])/, '')} ` : '';
  return { name: 'Growth', value: text, note: `${share}since ${formatDay(earlier.time)}` };
}
