import { Transform } from 'node:stream';
import { viewOf } from './rows.js';

export interface RowBatch {
  /** One or more whole rows. */
  bytes: Buffer;
  rows: number;
  /** The sum of the objects' sizes. */
  objectBytes: number;
}

/** The field count with which PostgreSQL ends its rows. */
const END_OF_ROWS = 0xffff;

/**
 * A stream that takes rows cut anywhere and gives RowBatches of about `batchBytes`.
 * `sizeColumn` is the position of Size in a row, or -1.
 */
export function rowBatches(batchBytes: number, sizeColumn: number): Transform {
  let chunks: Buffer[] = [];
  let buffered = 0;

  function takeBatch(): RowBatch | undefined {
    const bytes = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
    const batch = wholeRows(bytes, sizeColumn);
    buffered = bytes.length - batch.bytes.length;
    chunks = buffered > 0 ? [bytes.subarray(batch.bytes.length)] : [];
    return batch.rows > 0 ? batch : undefined;
  }

  return new Transform({
    readableObjectMode: true,
    readableHighWaterMark: 1,
    transform(chunk: Buffer, _encoding, done) {
      chunks.push(chunk);
      buffered += chunk.length;
      done(null, buffered >= batchBytes ? takeBatch() : undefined);
    },
    flush(done) {
      const batch = takeBatch();
      const ended = buffered === 0 || (buffered === 2 && chunks[0]?.readUInt16BE() === END_OF_ROWS);
      done(ended ? null : new Error('The source stopped in the middle of a row.'), batch);
    },
  });
}

/** As many whole rows as `bytes` begins with. */
export function wholeRows(bytes: Buffer, sizeColumn: number): RowBatch {
  const view = viewOf(bytes);
  let end = 0;
  let rows = 0;
  let objectBytes = 0;
  while (end + 2 <= bytes.length) {
    const count = view.getUint16(end);
    let at = end + 2;
    let sizeAt = -1;
    let column = 0;
    for (; column < count && at + 4 <= bytes.length; column++) {
      const length = view.getInt32(at);
      at += 4;
      if (length <= 0) continue;
      if (column === sizeColumn) sizeAt = at;
      at += length;
    }
    if (column < count || at > bytes.length) break;
    if (sizeAt >= 0) objectBytes += view.getInt32(sizeAt) * 2 ** 32 + view.getUint32(sizeAt + 4);
    rows++;
    end = at;
  }
  return { bytes: bytes.subarray(0, end), rows, objectBytes };
}
