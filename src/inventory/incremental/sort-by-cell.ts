import { PermanentError } from '../../base/errors.js';
import { openScratchFile, type ScratchFile } from '../../storage/files.js';
import type { Cell } from '../job/source.js';
import { type RowBatch, wholeRows } from '../rows/batches.js';
import { POSTGRES_EPOCH_MS, viewOf } from '../rows/rows.js';

export interface Batching {
  batchBytes: number;
  /** The positions of Size and LastModifiedDate in a row, or -1. */
  sizeColumn: number;
  timeColumn: number;
}

/** A cell's rows that came before its turn: the latest in a buffer, the others in stretches of the file. */
interface Waiting {
  buffer: Buffer;
  view: DataView;
  used: number;
  stretches: { position: number; length: number }[];
}

const MOST_BUFFER_BYTES = 256 * 1024;

/**
 * Gives the rows of each cell that is not reused, one cell after another. `cells` are in order of time,
 * and must be filled by the time that `input` gives a row or ends.
 *
 * Rows come in the order of the heap, and asking the production database to sort them would cost it far more than
 * this costs us. That order is often nearly the order of time. Rows that come early wait in a temporary file.
 */
export async function* sortByCell(
  input: AsyncIterable<RowBatch>,
  cells: Cell[],
  { batchBytes, sizeColumn, timeColumn }: Batching,
): AsyncIterable<{ cell: Cell; batches: AsyncIterable<RowBatch> }> {
  const batches = input[Symbol.asyncIterator]();
  let next = await batches.next();
  // In microseconds, as a row has its time. These are exact for centuries around the year 2000.
  const starts = Float64Array.from(cells, ({ from }) => (from * 1000 - POSTGRES_EPOCH_MS) * 1000);
  const rowsToCome = cells.map(({ rows }) => rows);
  const waiting: (Waiting | undefined)[] = cells.map(() => undefined);
  let file: ScratchFile | undefined;
  let fileBytes = 0;

  /** Returns an empty buffer for the cell, which has room for at least `bytes`. */
  async function makeRoom(number: number, bytes: number): Promise<Waiting> {
    const rows = waiting[number];
    if (rows) {
      file ??= await openScratchFile();
      await file.writeFile(rows.buffer.subarray(0, rows.used));
      rows.stretches.push({ position: fileBytes, length: rows.used });
      fileBytes += rows.used;
      rows.used = 0;
      if (bytes <= rows.buffer.length) return rows;
    }
    const buffer = Buffer.allocUnsafe(Math.max(bytes, Math.min(Math.ceil(batchBytes), MOST_BUFFER_BYTES)));
    waiting[number] = { buffer, view: viewOf(buffer), used: 0, stretches: rows?.stretches ?? [] };
    return waiting[number];
  }

  /** Leaves a batch only the rows of one cell. */
  async function setOthersAside(batch: RowBatch, current?: number): Promise<RowBatch> {
    const { bytes } = batch;
    const view = viewOf(bytes);
    let kept = 0;
    for (let from = 0, end = 0; from < bytes.length; from = end) {
      end = from + 2;
      let time = -Infinity;
      for (let column = 0, count = view.getUint16(from); column < count; column++) {
        const length = view.getInt32(end);
        if (column === timeColumn && length > 0)
          time = view.getInt32(end + 4) * 2 ** 32 + view.getUint32(end + 8);
        end += 4 + Math.max(0, length);
      }
      const number = lastAtOrBefore(starts, time);
      (rowsToCome[number] as number)--;
      if (number === current) {
        if (kept < from) bytes.copyWithin(kept, from, end);
        kept += end - from;
      } else if (!cells[number]?.reused) {
        let rows = waiting[number];
        if (!rows || rows.used + end - from > rows.buffer.length) rows = await makeRoom(number, end - from);
        // For a row, this is several times quicker than Buffer.copy. The last word overlaps the one before.
        const shift = rows.used - from;
        for (let at = from; at < end - 4; at += 4)
          rows.view.setInt32(at + shift, view.getInt32(at, true), true);
        rows.view.setInt32(end - 4 + shift, view.getInt32(end - 4));
        rows.used += end - from;
      }
    }
    return kept === bytes.length ? batch : wholeRows(bytes.subarray(0, kept), sizeColumn);
  }

  async function* batchesOf(number: number): AsyncIterable<RowBatch> {
    const early = waiting[number];
    waiting[number] = undefined;
    for (const { position, length } of early?.stretches ?? []) {
      const bytes = Buffer.allocUnsafe(length);
      await file?.read(bytes, 0, length, position);
      yield wholeRows(bytes, sizeColumn);
    }
    if (early) yield wholeRows(early.buffer.subarray(0, early.used), sizeColumn);
    for (; !next.done && rowsToCome[number] !== 0; next = await batches.next()) {
      const batch = await setOthersAside(next.value, number);
      if (batch.rows > 0) yield batch;
    }
  }

  try {
    for (const [number, cell] of cells.entries())
      if (!cell.reused) yield { cell, batches: batchesOf(number) };
    for (; !next.done; next = await batches.next()) await setOthersAside(next.value);
  } finally {
    await file?.close();
  }
  if (cells.some(({ reused }, number) => !reused && rowsToCome[number] !== 0)) {
    throw new PermanentError(
      'The source gave different rows to two queries in one snapshot. Its SELECT must be repeatable for incremental runs.',
    );
  }
}

/** The position of the last of some ascending numbers that is not above `value`, or 0 if all are. */
function lastAtOrBefore(numbers: Float64Array, value: number): number {
  let low = 0;
  for (let high = numbers.length - 1; low < high; ) {
    const middle = (low + high + 1) >> 1;
    if ((numbers[middle] as number) <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}
