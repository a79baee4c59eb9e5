import {
  DuckDBDecimalValue,
  DuckDBTimestampTZValue,
  type DuckDBValueConverter,
  type Json,
  JsonDuckDBValueConverter,
} from '@duckdb/node-api';
import { UsageError } from '../../base/errors.js';
import type { WorkspaceOptions } from '../options.js';
import type { KeptReadsOptions } from '../reads/files.js';
import { addLastRead } from '../reads/last-read.js';
import type { Report } from '../report.js';
import { loadReport } from '../sql/view.js';
import { watch, withWorkspace } from '../sql/workspace.js';

/** A row of a result, by the names of its columns. */
export type Row = Record<string, Json>;

/** Takes a result a few thousand rows at a time. It is called at least once, so it always learns the columns. */
export type RowSink = (columns: string[], rows: Json[][]) => Promise<void> | void;

export interface QueryOptions extends WorkspaceOptions, KeptReadsOptions {
  /** Further reports, by the names that their tables get. */
  with?: Record<string, Report>;
}

/** Runs SQL over the view `inventory`, and streams the result of its last statement. */
export function queryReport(
  report: Report,
  sql: string,
  sink: RowSink,
  options: QueryOptions = {},
): Promise<void> {
  if (!/\w/.test(sql)) throw new UsageError('The query is empty. Try "SELECT * FROM inventory LIMIT 10".');
  const tables = [['inventory', report] as const, ...Object.entries(options.with ?? {})];
  checkNames(tables.map(([name]) => name));
  return withWorkspace(options, async (workspace) => {
    for (const [name, table] of tables) await loadReport(workspace, name, table);
    // The column costs a join, which only the queries that want it should pay for.
    if (/last_read/i.test(sql)) await addLastRead(workspace, 'inventory', report, options);
    const text = 'Running the query';
    const result = await watch(workspace, text, () => workspace.connection.stream(sql));
    const columns = result.deduplicatedColumnNames();
    const batches = result.yieldConvertedRows(toJson);
    // The sink runs outside `watch`, so that its own errors reach the caller as they are.
    const nextBatch = async (): Promise<Json[][] | undefined> =>
      (await watch(workspace, text, () => batches.next())).value;
    for (let rows: Json[][] | undefined = (await nextBatch()) ?? []; rows; rows = await nextBatch()) {
      options.signal?.throwIfAborted();
      await sink(columns, rows);
    }
    options.signal?.throwIfAborted();
  });
}

/** The whole result of a query. */
export async function queryRows(report: Report, sql: string, options?: QueryOptions): Promise<Row[]> {
  const all: Row[] = [];
  const collect: RowSink = (columns, rows) => {
    for (const row of rows)
      all.push(Object.fromEntries(columns.map((name, index) => [name, row[index] ?? null])));
  };
  await queryReport(report, sql, collect, options);
  return all;
}

function checkNames(names: string[]): void {
  const taken = new Set<string>();
  for (const name of names) {
    if (!/^[a-z_]\w*$/i.test(name))
      throw new UsageError(
        `"${name}" cannot name a table. Use letters, digits and underscores, such as last_week.`,
      );
    for (const view of [name, `${name}_by_file`].map((text) => text.toLowerCase())) {
      if (taken.has(view))
        throw new UsageError(`The name ${name} is taken. Give each report a name of its own.`);
      taken.add(view);
    }
  }
}

/** Integers and decimals are numbers unless that would round them, and times are spelt as in a report. */
const toJson: DuckDBValueConverter<Json> = (value, type, converter) => {
  if (typeof value === 'bigint' && Number.isSafeInteger(Number(value))) return Number(value);
  if (value instanceof DuckDBDecimalValue && value.value.toString().length <= 15)
    return Number(value.toString());
  if (value instanceof DuckDBTimestampTZValue && value.isFinite) {
    return new Date(Number(value.micros / 1000n)).toISOString();
  }
  return JsonDuckDBValueConverter(value, type, converter);
};
