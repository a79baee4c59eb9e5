import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { toCsv } from '../../base/csv.js';
import type { Bill } from '../../reports/folders/bill.js';
import { FOLDER_SORTS, parsePrices } from '../../reports/options.js';
import type { Location } from '../../storage/storage.js';
import type { Backends } from '../backends/backends.js';
import type { DestinationQuery } from '../backends/destinations.js';
import type { ReportCache } from '../backends/report-cache.js';
import * as schemas from './report-schemas.js';
import { refusals } from './schemas.js';

const BILL_LINES = 10;

const reportName = z.string().max(100).optional();
const ofFolder = schemas.destinationQuery.extend({
  prefix: z
    .string()
    .regex(/^[^\0]{0,1024}$/, 'A prefix has at most 1,024 characters, and no NUL')
    .default(''),
});
const priced = ofFolder.extend({
  price: z
    .string()
    .max(2000)
    .optional()
    .describe('For a GiB and a month, apart by spaces: `0.023 GLACIER=0.004`.'),
});
const ofReport = priced.extend({
  report: reportName.describe('As /v1/reports names it. By default, the newest.'),
});
const limit = (byDefault: number) => z.coerce.number().int().min(1).max(1000).default(byDefault);

export function addReportRoutes(app: FastifyInstance, { findDestination, reports }: Backends): void {
  const routes = app.withTypeProvider<ZodTypeProvider>();

  /** A route whose answer may take longer than a request should. */
  function addQuestion<Query extends DestinationQuery & { price?: string }>(
    path: string,
    schema: { summary: string; querystring: z.ZodType<Query>; answer: z.ZodType },
    ask: (
      cache: ReportCache,
      folder: Location,
      query: ReturnType<typeof questionOf<Query>>,
    ) => Promise<unknown>,
  ): void {
    const { answer, ...request } = schema;
    const reading = z
      .object({ reading: z.literal(true) })
      .describe('A report is still being read. Ask again.');
    app.get(
      path,
      { schema: { ...request, response: { 200: answer, 202: reading, ...refusals } } },
      async (request, reply) => {
        const query = request.query as Query;
        const [cache, { folder }] = await Promise.all([reports(), findDestination(query)]);
        return (await ask(cache, folder, questionOf(query))) ?? reply.code(202).send({ reading: true });
      },
    );
  }

  addQuestion(
    '/v1/reports',
    {
      summary: "A configuration's finished reports, newest first",
      querystring: schemas.destinationQuery.extend({
        pruned: z
          .stringbool()
          .optional()
          .describe('`true` to include those of which only the index is left.'),
      }),
      answer: schemas.reportList,
    },
    (cache, folder, { pruned }) => cache.list(folder, pruned),
  );
  addQuestion(
    '/v1/reports/hold',
    {
      summary: 'The sudden loss for which earlier reports are kept from pruning, if there is one',
      querystring: schemas.destinationQuery,
      answer: schemas.holdStatus,
    },
    (cache, folder) => cache.hold(folder),
  );
  addQuestion(
    '/v1/reports/summary',
    {
      summary: 'A report by prefix, storage class, age and size',
      querystring: ofReport,
      answer: schemas.reportSummary,
    },
    (cache, folder, query) => cache.summarize(folder, query),
  );
  addQuestion(
    '/v1/reports/folders',
    {
      summary: "A folder's totals, and a page of its subfolders",
      querystring: ofReport.extend({
        earlier: reportName.describe('A report to compare with.'),
        sort: z.enum(FOLDER_SORTS).optional().describe('Names ascend, and the others descend.'),
        reverse: z.stringbool().optional(),
        offset: z.coerce.number().int().min(0).optional(),
        limit: limit(50),
      }),
      answer: schemas.folderPage,
    },
    (cache, folder, query) => cache.listFolders(folder, query),
  );
  addQuestion(
    '/v1/reports/largest',
    {
      summary: 'The largest folders at any depth below a folder',
      querystring: ofReport.extend({ limit: limit(10) }),
      answer: z.array(schemas.folder),
    },
    (cache, folder, query) => cache.largestFolders(folder, query),
  );
  addQuestion(
    '/v1/reports/history',
    {
      summary: "A folder's totals in each report whose index has them",
      querystring: ofFolder,
      answer: schemas.history,
    },
    (cache, folder, { prefix }) => cache.history(folder, prefix),
  );
  addQuestion(
    '/v1/reports/cold',
    {
      summary: 'The objects of a folder that were neither read nor modified for some days',
      querystring: ofReport.extend({ days: z.coerce.number().int().min(1).max(36_500).default(90) }),
      answer: schemas.coldShare,
    },
    (cache, folder, query) => cache.cold(folder, query),
  );

  const ofMonth = priced.extend({ month: z.string().max(20).describe('Such as 2026-11, in UTC.') });
  addQuestion(
    '/v1/reports/bill',
    {
      summary: "A month's cost of a folder, and its costliest subfolders",
      querystring: ofMonth,
      answer: schemas.bill,
    },
    (cache, folder, query) => cache.bill(folder, query).then((bill) => bill && summarizeBill(bill)),
  );
  routes.get(
    '/v1/reports/bill.csv',
    {
      schema: {
        summary: "A month's cost of every subfolder, as CSV",
        querystring: ofMonth,
        response: { 200: z.string().describe('As `report bill --csv` writes it.'), ...refusals },
      },
    },
    async ({ query }, reply) => {
      const [cache, { folder }] = await Promise.all([reports(), findDestination(query)]);
      // A download cannot be told to ask again.
      let bill: Bill | undefined;
      while (!bill) bill = await cache.bill(folder, questionOf(query));
      const { month, lines, uncovered } = bill;
      // The file is all that its reader sees.
      const name = `bill-${month}${uncovered.length > 0 ? '-partial' : ''}.csv`;
      if (uncovered.length > 0) reply.header('Stocktake-Partial', 'true');
      const rows = lines.map(({ prefix, gibMonths, cost }) => [prefix, gibMonths, cost]);
      return reply
        .type('text/csv; charset=utf-8')
        .header('Content-Disposition', `attachment; filename="${name}"`)
        .send(await toCsv([['prefix', 'gibMonths', 'cost'], ...rows]));
    },
  );
}

/** What is asked, apart from where. */
function questionOf<Query extends DestinationQuery & { price?: string }>(query: Query) {
  const { bucket, id, destination, price, ...rest } = query;
  return { ...rest, ...(price ? parsePrices(price) : {}) };
}

function summarizeBill({ month, lines, uncovered, lastReport }: Bill) {
  const sum = (member: 'gibMonths' | 'cost'): number =>
    lines.reduce((total, line) => total + line[member], 0);
  const totals = { gibMonths: sum('gibMonths'), cost: sum('cost'), folders: lines.length };
  return { month, ...totals, lines: lines.slice(0, BILL_LINES), uncovered, lastReport };
}
