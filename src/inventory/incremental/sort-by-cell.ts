import { openScratchFile } from '../../storage/files.js';
import { type RowBatch, wholeRows } from '../rows/batches.js';
import { viewOf } from '../rows/rows.js';

export interface Batching {
  batchBytes: number;
  /** The position of Size in a row, or -1. */
  sizeColumn: number;
}

/** A cell's rows: some waiting in a buffer, the earlier ones in stretches of the file. */
interface CellRows {
  buffer: Buffer;
  view: DataView;
  used: number;
  stretches: { position: number; length: number }[];
}

const MOST_BUFFER_BYTES = 128 * 1024;

/**
 * Sorts rows by their last field, which is their cell. They come in the order of the heap, and asking the
 * production database to sort them would cost it far more than this costs us. They wait in a temporary file.
 */
export async function* sortByCell(
  batches: AsyncIterable<RowBatch>,
  wanted: Map<number, unknown>,
  { batchBytes, sizeColumn }: Batching,
): AsyncIterable<{ number: number; batches: AsyncIterable<RowBatch> }> {
  const bufferBytes = Math.ceil(Math.min(batchBytes, MOST_BUFFER_BYTES));
  const file = await openScratchFile();
  const cells = new Map<number, CellRows>();
  let position = 0;

  async function* chunksOf({ buffer, used, stretches }: CellRows): AsyncIterable<RowBatch> {
    while (stretches.length > 0) {
      const some = stretches.splice(0, Math.max(1, Math.floor(batchBytes / bufferBytes)));
      const batch = Buffer.allocUnsafe(some.reduce((sum, { length }) => sum + length, 0));
      let at = 0;
      for (const { position, length } of some) at += (await file.read(batch, at, length, position)).bytesRead;
      yield wholeRows(batch, sizeColumn);
    }
    yield wholeRows(buffer.subarray(0, used), sizeColumn);
  }

  try {
    for await (const { bytes } of batches) {
      const input = viewOf(bytes);
      for (let from = 0; from < bytes.length; ) {
        let end = from + 2;
        for (let left = bytes[from + 1] as number; left > 0; left--)
          end += 4 + Math.max(0, input.getInt32(end));
        const cell = input.getInt32(end - 4);
        let rows = cells.get(cell);
        if (!rows) {
          if (!wanted.has(cell)) {
            from = end;
            continue;
          }
          rows = { ...room(bufferBytes), used: 0, stretches: [] };
          cells.set(cell, rows);
        }
        if (rows.used + end - from > rows.buffer.length) {
          if (rows.used > 0) {
            await file.writeFile(rows.buffer.subarray(0, rows.used));
            rows.stretches.push({ position, length: rows.used });
            position += rows.used;
            rows.used = 0;
          }
          if (end - from > rows.buffer.length) Object.assign(rows, room(end - from));
        }
        // For a row, this is several times quicker than Buffer.copy. The last word overlaps the one before.
        const { view } = rows;
        const shift = rows.used - from;
        for (let at = from; at < end - 4; at += 4) view.setInt32(at + shift, input.getInt32(at, true), true);
        view.setInt32(end - 4 + shift, cell);
        rows.used += end - from;
        from = end;
      }
    }
    for (const [cell, rows] of cells) yield { number: cell, batches: chunksOf(rows) };
  } finally {
    await file.close();
  }
}

function room(bytes: number): Pick<CellRows, 'buffer' | 'view'> {
  const buffer = Buffer.allocUnsafe(bytes);
  return { buffer, view: viewOf(buffer) };
}
