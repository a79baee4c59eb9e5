import { PermanentError } from '../base/errors.js';
import { type FieldType, findAwsOnlyField, findField } from '../report-format/fields.js';
import { type DataFormat, FORMATS, findFormat, MANIFEST_FORMAT_NAMES } from '../report-format/formats.js';
import type { Manifest } from '../report-format/manifest.js';

export interface ReportColumn {
  /** The name in SQL, which for a known field is its name in Parquet. */
  column: string;
  /** The name in the manifest. */
  spelling: string;
  type: FieldType;
}

export function formatOf({ fileFormat }: Manifest): DataFormat {
  const name = findFormat(fileFormat);
  if (name) return FORMATS[name];
  throw new PermanentError(
    `The report's format is ${JSON.stringify(fileFormat)}. Only ${MANIFEST_FORMAT_NAMES.join(' and ')} can be read.`,
  );
}

/** The columns of a report's files, in their order. One that we do not know is kept, as text. */
export function columnsOf(manifest: Manifest): ReportColumn[] {
  const spellings = formatOf(manifest).columnNames(manifest.fileSchema);
  const columns = spellings.map((spelling): ReportColumn => {
    const field = findField(spelling) ?? findAwsOnlyField(spelling);
    const column = field?.column ?? spelling.replace(/([a-z\d])([A-Z])/g, '$1_$2').toLowerCase();
    return { column, spelling, type: field?.type ?? 'string' };
  });
  const names = new Set(columns.map(({ column }) => column));
  if (
    !names.has('key') ||
    names.size < columns.length ||
    columns.some(({ column }) => !/^\w+$/.test(column))
  ) {
    throw new PermanentError(
      `The manifest's fileSchema must name Key, and each column once: ${JSON.stringify(manifest.fileSchema)}`,
    );
  }
  return columns;
}
