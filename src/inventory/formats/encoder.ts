import type { Field } from '../../report-format/fields.js';
import type { FormatName } from '../../report-format/formats.js';

/** Writes the data files of one format. `fields` are always the report's columns, from Bucket on. */
export interface Encoder {
  /** The manifest's `fileSchema`. */
  schema(fields: Field[]): string;
  /** Makes ready to write files of about `fileBytes`, one after another. They may share memory. */
  open(bucket: string, fields: Field[], fileBytes?: number): EncodeFile;
}

/**
 * Turns rows into the bytes of one file. Each batch is one or more whole rows in the format of rows.ts.
 * A row starts with Key, since the bucket is the same for all, and may end with fields to be left out.
 * Bytes should come out as rows go in: the caller ends `batches` when it has seen enough for a file.
 */
export type EncodeFile = (batches: AsyncIterable<Buffer>) => AsyncIterable<Buffer>;

/** Each format has a file of its name in this folder, which exports its encoder under that name. */
export async function loadEncoder(format: FormatName): Promise<Encoder> {
  return (await import(/* @vite-ignore */ `./${format}.js`))[format];
}
