import type { FOLDER_SORTS } from '../../src/reports/options.js';
import type { Folder, FolderPage } from '../../src/server/routes/report-schemas.js';
import { changedHref, offsetParameter, parameters, type Query } from '../address.js';
import type { Get } from '../api.js';
import { formatBytes, formatCost, formatCount } from '../format.js';
import { PALETTE_SIZE } from '../parts/chart-options.js';
import { Pager } from '../parts/controls.js';
import { Card } from '../parts/layout.js';
import { Bar, type Ranked } from '../parts/ranking.js';
import { Empty } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { Treemap } from '../parts/treemap.js';
import { amountOf, changeOf } from './amounts.js';
import { folderLink } from './links.js';

const PAGE_SIZE = 25;

interface ListingQuery extends Query {
  sort: string;
  reverse?: string;
  offset: number;
  earlier?: string;
}

export interface Listing extends Pick<ListingQuery, 'sort' | 'reverse' | 'offset'> {
  page: FolderPage;
  /** The treemap shows these, whichever page of the list is open. */
  largest: Folder[];
}

export function listingQuery(earlier: string | undefined): ListingQuery {
  const { sort = 'bytes', reverse } = parameters;
  const order = sort === 'growth' && !earlier ? { sort: 'bytes' } : { sort, reverse };
  return { ...order, offset: offsetParameter('offset'), earlier };
}

export async function loadListing(get: Get, folder: Query, query: ListingQuery): Promise<Listing> {
  const { sort, reverse, offset } = query;
  const ask = (more: Query) =>
    get<FolderPage>('v1/reports/folders', { ...folder, ...more, limit: PAGE_SIZE });
  const isLargest = sort === 'bytes' && !reverse && offset === 0;
  const [page, first] = await Promise.all([
    ask(query),
    isLargest ? undefined : ask({ sort: 'bytes', offset: 0 }),
  ]);
  return { page, largest: (first ?? page).folders, sort, reverse, offset };
}

export function Subfolders(listing: Listing) {
  const { page, largest, offset } = listing;
  if (page.total === 0)
    return (
      <Card title="Folders">
        <Empty title="This report has no objects here" />
      </Card>
    );
  const tiles = largest.map(
    (folder, index): Ranked => ({
      colour: index % PALETTE_SIZE,
      ...folderLink(folder.prefix, page.prefix),
      ...amountOf(folder),
    }),
  );
  const rest = {
    objects: largest.reduce((left, { objects }) => left - objects, page.objects),
    bytes: page.bytes && largest.reduce((left, { bytes }) => left - (bytes ?? 0), page.bytes),
  };
  return (
    <Card title="Folders">
      <div class="browser">
        <Treemap items={[...tiles, { name: 'All others', colour: 'other', ...amountOf(rest) }]} />
        <div>
          <Table layout="grid" rows={page.folders} columns={columnsOf(listing, tiles)} />
          <Pager
            offset={offset}
            size={PAGE_SIZE}
            length={page.total ?? offset + PAGE_SIZE + 1}
            isLengthKnown={page.total !== null}
            hrefAt={(start) => changedHref({ offset: start })}
          />
        </div>
      </div>
    </Card>
  );
}

function columnsOf({ page, sort, reverse }: Listing, tiles: Ranked[]): Column<Folder>[] {
  const column = (
    name: string,
    by: (typeof FOLDER_SORTS)[number],
    cell: Column<Folder>['cell'],
  ): Column<Folder> => ({
    name,
    cell,
    isNumber: by !== 'name',
    sort: {
      href: changedHref({
        sort: by,
        reverse: by === sort && !reverse ? 'true' : undefined,
        offset: undefined,
      }),
      order: by !== sort ? undefined : (by === 'name') === !reverse ? 'ascending' : 'descending',
    },
  });
  const hasSizes = page.bytes !== null;
  const columns = [
    column('Folder', 'name', (folder) => {
      const { name, href } = folderLink(folder.prefix, page.prefix);
      const colour = tiles.find((tile) => tile.name === name)?.colour ?? 'other';
      return (
        <Bar
          name={name}
          href={href}
          colour={colour}
          share={amountOf(folder).amount / (tiles[0]?.amount || 1)}
        />
      );
    }),
    hasSizes && column('Size', 'bytes', ({ bytes }) => formatBytes(bytes ?? 0)),
    page.earlier &&
      column(
        'Change',
        'growth',
        (folder) => folder.earlier && <Change now={folder} earlier={folder.earlier} />,
      ),
    column('Objects', hasSizes ? 'objects' : 'bytes', ({ objects }) => formatCount(objects)),
    hasSizes && column('Cost', 'cost', ({ monthlyCost }) => formatCost(monthlyCost ?? 0)),
  ];
  return columns.filter((one) => !!one);
}

function Change({ now, earlier }: { now: Folder; earlier: NonNullable<Folder['earlier']> }) {
  const { amount, text } = changeOf(now, earlier);
  return <span class={amount === 0 ? 'muted' : amount > 0 ? 'grew' : 'shrank'}>{text}</span>;
}
