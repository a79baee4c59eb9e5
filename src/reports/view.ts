import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { quotedIdentifier, quotedString } from '@duckdb/node-api';
import type { FieldType } from '../report-format/fields.js';
import { isParquet, type ReportColumn } from './columns.js';
import { gatherDataFiles } from './data-files.js';
import { hasColumn, type Report } from './report.js';
import { select, type Workspace } from './workspace.js';

const SQL_TYPES: Record<FieldType, string> = {
  string: 'VARCHAR',
  boolean: 'BOOLEAN',
  int64: 'BIGINT',
  timestamp: 'TIMESTAMPTZ',
};

/** A row without a key has the empty one, as it does in Parquet. */
const PLAIN_KEY = "coalesce(key, '')";

/** AWS has written a space both as + and as %20. Most keys need no decoding, and looking is cheaper. */
const DECODED_KEY = `CASE WHEN contains(key, '%') OR contains(key, '+')
  THEN url_decode(replace(key, '+', ' ')) ELSE ${PLAIN_KEY} END`;

/**
 * Checks a report's files and makes a view of its rows, with the same names, types and plain keys whoever
 * wrote it. A second view, NAME_by_file, adds the column `data_file`.
 */
export async function loadReport(workspace: Workspace, name: string, report: Report): Promise<void> {
  const directory = join(workspace.directory, name);
  await mkdir(directory);
  await gatherDataFiles(report, directory, workspace);
  const paths = report.files.map((file) => {
    const path = join(directory, file.name);
    workspace.origins.set(path, report.storage.locate(file.key));
    return path;
  });
  await select(
    workspace,
    'Opening the report',
    `CREATE VIEW ${name}_by_file AS ${selectRows(report, paths)};
     CREATE VIEW ${name} AS SELECT * EXCLUDE (data_file) FROM ${name}_by_file`,
  );
}

/** The condition for the objects that a plain listing would show. */
export function isCurrent(report: Report): string {
  const latest = hasColumn(report, 'is_latest') ? 'is_latest IS NOT FALSE' : 'true';
  return hasColumn(report, 'is_delete_marker') ? `${latest} AND is_delete_marker IS NOT TRUE` : latest;
}

/** A column's name, or a null if the report lacks it. */
export function columnOrNull(report: Report, column: string): string {
  return hasColumn(report, column) ? column : 'NULL';
}

function selectRows({ manifest, columns }: Report, paths: string[]): string {
  const selection = (value: (column: ReportColumn) => string): string =>
    columns
      .map((column) => `(${value(column)})::${SQL_TYPES[column.type]} AS ${quotedIdentifier(column.column)}`)
      .join(', ');
  if (paths.length === 0) return `SELECT ${selection(() => 'NULL')}, '' AS data_file WHERE false`;

  const files = `[${paths.map(quotedString).join(', ')}], filename = 'data_file', hive_partitioning = false`;
  if (isParquet(manifest)) {
    const values = selection(({ spelling }) => quotedIdentifier(spelling));
    return `SELECT ${values}, data_file FROM read_parquet(${files})`;
  }

  // AWS's form is gzipped and has encoded keys. Yandex's is plain in both ways.
  const key = paths.every((path) => path.endsWith('.gz')) ? DECODED_KEY : PLAIN_KEY;
  const values = selection(({ column }) => (column === 'key' ? key : quotedIdentifier(column)));
  const types = columns.map(({ column, type }) => `${quotedString(column)}: '${SQL_TYPES[type]}'`);
  return `SELECT ${values}, data_file FROM read_csv(${files}, columns = {${types.join(', ')}},
    auto_detect = false, header = false, delim = ',', quote = '"', escape = '"')`;
}
