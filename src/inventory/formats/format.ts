import type { Field } from '../../report-format/fields.js';

/** One kind of data file. `fields` are always the report's columns, from Bucket on. */
export interface Format {
  /** The manifest's `fileFormat`. */
  name: string;
  extension: string;
  /** The manifest's `fileSchema`. */
  schema(fields: Field[]): string;
  /**
   * Turns rows into the bytes of one file. Each batch is one or more whole rows in the format of rows.ts.
   * A row starts with Key, since the bucket is the same for all, and may end with fields to be left out.
   * Bytes should come out as rows go in: the caller ends `batches` when it has seen `fileBytes`.
   */
  encode(
    bucket: string,
    fields: Field[],
    batches: AsyncIterable<Buffer>,
    fileBytes: number,
  ): AsyncIterable<Buffer>;
}
