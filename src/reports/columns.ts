import { PermanentError } from '../base/errors.js';
import { type FieldType, findField } from '../report-format/fields.js';
import type { Manifest } from '../report-format/manifest.js';

export interface ReportColumn {
  /** The name in SQL, which for a known field is its name in Parquet. */
  column: string;
  /** The name in the manifest. */
  spelling: string;
  type: FieldType;
}

export function isParquet(manifest: Manifest): boolean {
  return manifest.fileFormat.toLowerCase() === 'parquet';
}

/** The columns of a report's files, in their order. One that we do not know is kept, as text. */
export function columnsOf(manifest: Manifest): ReportColumn[] {
  const columns = spellings(manifest).map((spelling): ReportColumn => {
    const field = findField(spelling);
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

function spellings(manifest: Manifest): string[] {
  const { fileFormat, fileSchema } = manifest;
  if (fileFormat.toLowerCase() === 'csv') return fileSchema.split(',').map((name) => name.trim());
  if (isParquet(manifest)) return fileSchema.match(/(?<=\b(?:required|optional) \w+ )\w+/g) ?? [];
  throw new PermanentError(
    `The report's format is ${JSON.stringify(fileFormat)}. Only CSV and Parquet can be read.`,
  );
}
