import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writePageHeader } from 'hyparquet-writer/src/datapage.js';
import { writeRleBitPackedHybrid } from 'hyparquet-writer/src/encoding.js';
import type { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { compress } from 'snappy';
import type { ColumnContent } from './parquet-column.js';

export type FileMetadata = Parameters<typeof writeMetadata>[1];
export type SchemaElement = FileMetadata['schema'][number];
export type ChunkMetadata = NonNullable<FileMetadata['row_groups'][number]['columns'][number]['meta_data']>;
type PageHeader = Parameters<typeof writePageHeader>[1];

/** One column of one row group, as it goes in the file. */
export interface Chunk {
  bytes: Buffer;
  /** Its entry in the footer, given where in the file it starts. */
  metadataAt(offset: number): ChunkMetadata;
}

interface Page {
  header: Uint8Array;
  body: Buffer;
  uncompressedSize: number;
}

/** Makes a dictionary page if there is a dictionary, and one data page of version 1, which all readers know. */
export async function encodeChunk(
  element: SchemaElement,
  content: ColumnContent,
  rows: number,
): Promise<Chunk> {
  const { dictionary } = content;
  const encoding = dictionary ? 'RLE_DICTIONARY' : 'PLAIN';
  const [dictionaryPage, dataPage] = await Promise.all([
    dictionary &&
      compressPage(content.plain, {
        type: 'DICTIONARY_PAGE',
        dictionary_page_header: { num_values: dictionary.size, encoding: 'PLAIN' },
      }),
    compressPage(dataPageBody(element, content, rows), {
      type: 'DATA_PAGE',
      data_page_header: {
        num_values: rows,
        encoding,
        definition_level_encoding: 'RLE',
        repetition_level_encoding: 'RLE',
      },
    }),
  ]);
  const pages = dictionaryPage ? [dictionaryPage, dataPage] : [dataPage];
  const bytes = Buffer.concat(pages.flatMap(({ header, body }) => [header, body]));
  const uncompressedSize = pages.reduce((sum, page) => sum + page.header.length + page.uncompressedSize, 0);
  const dataPageStart = bytes.length - dataPage.header.length - dataPage.body.length;
  return {
    bytes,
    metadataAt: (offset) => ({
      type: element.type as ChunkMetadata['type'],
      path_in_schema: [element.name],
      codec: 'SNAPPY',
      encodings: dictionary ? ['PLAIN', 'RLE', encoding] : ['PLAIN', 'RLE'],
      num_values: BigInt(rows),
      total_uncompressed_size: BigInt(uncompressedSize),
      total_compressed_size: BigInt(bytes.length),
      dictionary_page_offset: dictionary && BigInt(offset),
      data_page_offset: BigInt(offset + dataPageStart),
      statistics: { null_count: BigInt(content.nullRows.length) },
    }),
  };
}

/** Which rows have a value, unless all must, and then those values. */
function dataPageBody(element: SchemaElement, content: ColumnContent, rows: number): Uint8Array {
  const { plain, dictionary, nullRows } = content;
  const required = element.repetition_type === 'REQUIRED';
  if (required && !dictionary) return plain;

  const body = new ByteWriter();
  if (!required) {
    const levels = new Uint8Array(rows).fill(1);
    for (const row of nullRows) levels[row] = 0;
    body.appendUint32(0);
    const length = writeRleBitPackedHybrid(body, levels, 1);
    body.view.setUint32(0, length, true);
  }
  if (dictionary) {
    const bitWidth = 32 - Math.clz32(Math.max(1, dictionary.size - 1));
    body.appendUint8(bitWidth);
    writeRleBitPackedHybrid(body, dictionary.indexes, bitWidth);
  } else {
    body.appendBytes(plain);
  }
  return body.getBytes();
}

/** Compresses on the thread pool. */
async function compressPage(
  content: Uint8Array,
  description: Omit<PageHeader, 'uncompressed_page_size' | 'compressed_page_size'>,
): Promise<Page> {
  const body = await compress(content);
  const header = new ByteWriter();
  writePageHeader(header, {
    ...description,
    uncompressed_page_size: content.length,
    compressed_page_size: body.length,
  });
  return { header: header.getBytes(), body, uncompressedSize: content.length };
}
