import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { quotedIdentifier, quotedString } from '@duckdb/node-api';
import type { FieldType } from '../../report-format/fields.js';
import { formatOf, type ReportColumn } from '../columns.js';
import type { Report } from '../report.js';
import { type GatherOptions, gatherDataFiles } from './data-files.js';
import { select, type Workspace } from './workspace.js';

const SQL_TYPES: Record<FieldType, string> = {
  string: 'VARCHAR',
  boolean: 'BOOLEAN',
  int64: 'BIGINT',
  timestamp: 'TIMESTAMPTZ',
};

const ALIBABA_TIME = '%Y-%m-%dT%H-%M-%SZ';

/** A row without a key has the empty one, as it does in Parquet. */
const PLAIN_KEY = "coalesce(key, '')";

/** AWS has written a space both as + and as %20. Most keys need no decoding, and looking is cheaper. */
const DECODED_KEY = `CASE WHEN contains(key, '%') OR contains(key, '+')
  THEN url_decode(replace(key, '+', ' ')) ELSE ${PLAIN_KEY} END`;

/**
 * Checks a report's files and makes a view of its rows, with the same names, types and plain keys whoever
 * wrote it. A second view, NAME_by_file, adds the column `data_file`. Returns the directory of the files.
 */
export async function loadReport(
  workspace: Workspace,
  name: string,
  report: Report,
  { thorough, meanwhile }: GatherOptions = {},
): Promise<string> {
  const directory = await mkdtemp(join(workspace.directory, 'data-'));
  const paths = report.files.map((file) => {
    const path = join(directory, file.name);
    workspace.origins.set(path, report.storage.locate(file.key));
    return path;
  });
  const [view, byFile] = [name, `${name}_by_file`].map(quotedIdentifier);
  const createViews = (): Promise<unknown> =>
    select(
      workspace,
      'Opening the report',
      `CREATE OR REPLACE VIEW ${byFile} AS ${selectRows(report, paths)};
     CREATE OR REPLACE VIEW ${view} AS SELECT * EXCLUDE (data_file) FROM ${byFile}`,
    );
  await gatherDataFiles(report, directory, workspace, {
    thorough,
    meanwhile: meanwhile && (() => createViews().then(meanwhile)),
  });
  if (!meanwhile) await createViews();
  return directory;
}

function selectRows({ manifest, columns }: Report, paths: string[]): string {
  const selection = (value: (column: ReportColumn) => string): string =>
    columns
      .map((column) => `(${value(column)})::${SQL_TYPES[column.type]} AS ${quotedIdentifier(column.column)}`)
      .join(', ');
  if (paths.length === 0) return `SELECT ${selection(() => 'NULL')}, '' AS data_file WHERE false`;

  const files = `[${paths.map(quotedString).join(', ')}], filename = 'data_file', hive_partitioning = false`;
  if (formatOf(manifest).reader === 'read_parquet') {
    const values = selection(({ spelling }) => quotedIdentifier(spelling));
    return `SELECT ${values}, data_file FROM read_parquet(${files})`;
  }

  // AWS's form is gzipped and has encoded keys. Yandex's is plain in both ways.
  const key = paths.every((path) => path.endsWith('.gz')) ? DECODED_KEY : PLAIN_KEY;
  const values = selection((column) => (column.column === 'key' ? key : parsed(column)));
  const types = columns.map(({ column }) => `${quotedString(column)}: 'VARCHAR'`);
  return `SELECT ${values}, data_file FROM read_csv(${files}, columns = {${types.join(', ')}},
    auto_detect = false, header = false, delim = ',', quote = '"', escape = '"')`;
}

/** A CSV field as a value of its type. If DuckDB converted it while reading, its errors would name another column. */
function parsed({ column, spelling, type }: ReportColumn): string {
  const text = quotedIdentifier(column);
  if (type === 'string') return text;
  const attempts = [`TRY_CAST(${text} AS ${SQL_TYPES[type]})`];
  if (type === 'timestamp') attempts.push(`try_strptime(${text}, '${ALIBABA_TIME}')::TIMESTAMPTZ`);
  const complaint = quotedString(`: the column ${spelling} has a value that is not a valid ${type}: `);
  return `coalesce(${attempts.join(', ')},
    CASE WHEN ${text} IS NOT NULL THEN error(data_file || ${complaint} || left(${text}, 100)) END)`;
}
