import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import type { Field, FieldType } from '../../report-format/fields.js';
import type { EncodeFile, Encoder } from './encoder.js';
import { type ChunkMetadata, encodeChunk, type FileMetadata, type SchemaElement } from './parquet-chunk.js';
import { type Column, constantColumn, createColumn, gatherRows, isRequired } from './parquet-column.js';

const MAGIC = Buffer.from('PAR1');
const SCHEMA_NAME = 's3.inventory';

/** A row group is closed after this much input, which bounds the memory that one open file takes. */
const ROW_GROUP_BYTES = 8 * 2 ** 20;

/** Each type as the footer states it, and as the manifest spells that. */
const TYPES: Record<FieldType, { element: Partial<SchemaElement>; spell(column: string): string }> = {
  string: {
    element: { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } },
    spell: (column) => `binary ${column} (STRING)`,
  },
  boolean: { element: { type: 'BOOLEAN' }, spell: (column) => `boolean ${column}` },
  int64: { element: { type: 'INT64' }, spell: (column) => `int64 ${column}` },
  timestamp: {
    element: {
      type: 'INT64',
      converted_type: 'TIMESTAMP_MILLIS',
      logical_type: { type: 'TIMESTAMP', unit: 'MILLIS', isAdjustedToUTC: true },
    },
    spell: (column) => `int64 ${column} (TIMESTAMP(MILLIS,true))`,
  },
};

export const parquet: Encoder = { schema, open };

function schema(fields: Field[]): string {
  const lines = fields.map(
    (field) => `  ${isRequired(field) ? 'required' : 'optional'} ${TYPES[field.type].spell(field.column)};`,
  );
  return `message ${SCHEMA_NAME} {${lines.join('')}}`;
}

function open(bucket: string, fields: Field[], fileBytes = Infinity): EncodeFile {
  const elements = fields.map(schemaElement);
  // Made afresh for each file, their buffers would pile up until a full garbage collection.
  const columns = fields.slice(1).map(createColumn);
  // A file can end only with a row group, so a small file needs small ones.
  const rowGroupBytes = Math.min(ROW_GROUP_BYTES, fileBytes / 4);
  return (batches) => encodeFile(bucket, elements, columns, fillRowGroups(columns, batches, rowGroupBytes));
}

async function* encodeFile(
  bucket: string,
  elements: SchemaElement[],
  columns: Column[],
  rowCounts: AsyncIterable<number>,
): AsyncIterable<Buffer> {
  const rowGroups: FileMetadata['row_groups'] = [];
  let offset = MAGIC.length;
  yield MAGIC;

  for await (const rows of rowCounts) {
    const contents = [constantColumn(bucket, rows), ...columns.map((column) => column.take())];
    const chunks = await Promise.all(
      contents.map((content, index) => encodeChunk(elements[index] as SchemaElement, content, rows)),
    );
    const placed: ChunkMetadata[] = [];
    for (const { bytes, metadataAt } of chunks) {
      placed.push(metadataAt(offset));
      offset += bytes.length;
      yield bytes;
    }
    rowGroups.push({
      columns: placed.map((metadata) => ({ file_offset: 0n, meta_data: metadata })),
      total_byte_size: placed.reduce((sum, metadata) => sum + metadata.total_uncompressed_size, 0n),
      num_rows: BigInt(rows),
    });
  }

  yield footer(elements, rowGroups);
}

/** Yields a count of rows each time that `columns` hold a row group. */
async function* fillRowGroups(
  columns: Column[],
  batches: AsyncIterable<Buffer>,
  limit: number,
): AsyncIterable<number> {
  let rows = 0;
  let bytes = 0;
  for await (const batch of batches) {
    rows += gatherRows(columns, batch, rows);
    bytes += batch.length;
    if (bytes < limit) continue;
    yield rows;
    rows = bytes = 0;
  }
  if (rows > 0) yield rows;
}

function schemaElement(field: Field): SchemaElement {
  const repetition_type = isRequired(field) ? 'REQUIRED' : 'OPTIONAL';
  return { name: field.column, repetition_type, ...TYPES[field.type].element };
}

function footer(elements: SchemaElement[], rowGroups: FileMetadata['row_groups']): Buffer {
  const writer = new ByteWriter();
  writeMetadata(writer, {
    version: 1,
    created_by: 'stocktake',
    schema: [{ name: SCHEMA_NAME, num_children: elements.length }, ...elements],
    num_rows: rowGroups.reduce((sum, group) => sum + group.num_rows, 0n),
    row_groups: rowGroups,
    metadata_length: 0,
  });
  return Buffer.concat([writer.getBytes(), MAGIC]);
}
