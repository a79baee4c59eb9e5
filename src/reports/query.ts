import {
  DuckDBDecimalValue,
  DuckDBTimestampTZValue,
  type DuckDBValueConverter,
  type Json,
  JsonDuckDBValueConverter,
} from '@duckdb/node-api';
import { UsageError } from '../base/errors.js';
import type { Report } from './report.js';
import { loadReport } from './view.js';
import { type WorkspaceOptions, watch, withWorkspace } from './workspace.js';

/** Takes a result a few thousand rows at a time. It is called at least once, so it always learns the columns. */
export type RowSink = (columns: string[], rows: Json[][]) => Promise<void>;

/** Runs SQL over the view `inventory`, and streams the result of its last statement. */
export function queryReport(
  report: Report,
  sql: string,
  sink: RowSink,
  options: WorkspaceOptions = {},
): Promise<void> {
  if (!/\w/.test(sql)) throw new UsageError('The query is empty. Try "SELECT * FROM inventory LIMIT 10".');
  return withWorkspace(options, async (workspace) => {
    await loadReport(workspace, 'inventory', report);
    await watch(workspace, 'Running the query', async () => {
      const result = await workspace.connection.stream(sql);
      const columns = result.deduplicatedColumnNames();
      let empty = true;
      for await (const rows of result.yieldConvertedRows(toJson)) {
        options.signal?.throwIfAborted();
        await sink(columns, rows);
        empty = false;
      }
      options.signal?.throwIfAborted();
      if (empty) await sink(columns, []);
    });
  });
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
