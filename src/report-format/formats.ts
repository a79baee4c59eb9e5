// The formats of data files. A new one is a row here and an encoder in inventory/formats.

export interface DataFormat {
  /** The manifest's `fileFormat`, and a configuration's `Format`. */
  manifestName: string;
  extension: string;
  /** The DuckDB function that reads it. */
  reader: 'read_csv' | 'read_parquet';
  /** The names of the columns in a manifest's `fileSchema`, in order. */
  columnNames(fileSchema: string): string[];
}

/** By the name that `--format` takes. */
export const FORMATS = {
  csv: {
    manifestName: 'CSV',
    extension: '.csv.gz',
    reader: 'read_csv',
    columnNames: (fileSchema) => fileSchema.split(',').map((name) => name.trim()),
  },
  parquet: {
    manifestName: 'Parquet',
    extension: '.parquet',
    reader: 'read_parquet',
    columnNames: (fileSchema) => fileSchema.match(/(?<=\b(?:required|optional) \w+ )\w+/g) ?? [],
  },
} as const satisfies Record<string, DataFormat>;

export type FormatName = keyof typeof FORMATS;

export const FORMAT_NAMES = Object.keys(FORMATS) as FormatName[];
export const MANIFEST_FORMAT_NAMES = FORMAT_NAMES.map((name) => FORMATS[name].manifestName);

/** The format that a manifest or a configuration names, in any letter case. */
export function findFormat(manifestName: string): FormatName | undefined {
  return FORMAT_NAMES.find((name) => FORMATS[name].manifestName.toLowerCase() === manifestName.toLowerCase());
}
