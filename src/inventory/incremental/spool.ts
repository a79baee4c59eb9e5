import { openScratchFile } from '../../storage/files.js';
import type { RowBatch } from '../rows/batches.js';
import { viewOf } from '../rows/rows.js';

/** A cell's rows: some waiting in a buffer, the earlier ones in stretches of the file. */
interface Pile {
  buffer: Buffer;
  view: DataView;
  used: number;
  stretches: { position: number; length: number }[];
}

const MOST_PILE_BYTES = 128 * 1024;

/**
 * Sorts rows by their last field, which is their cell. They come in the order of the heap, and asking the
 * production database to sort them would cost it far more than this costs us. They wait in a temporary file.
 */
export async function* sortByCell(
  batches: AsyncIterable<RowBatch>,
  batchBytes: number,
): AsyncIterable<{ cell: number; chunks: AsyncIterable<Buffer> }> {
  const pileBytes = Math.ceil(Math.min(batchBytes, MOST_PILE_BYTES));
  const file = await openScratchFile();
  const piles = new Map<number, Pile>();
  let position = 0;

  async function* chunksOf({ buffer, used, stretches }: Pile): AsyncIterable<Buffer> {
    while (stretches.length > 0) {
      const some = stretches.splice(0, Math.max(1, Math.floor(batchBytes / pileBytes)));
      const batch = Buffer.allocUnsafe(some.reduce((sum, { length }) => sum + length, 0));
      let at = 0;
      for (const { position, length } of some) at += (await file.read(batch, at, length, position)).bytesRead;
      yield batch;
    }
    yield buffer.subarray(0, used);
  }

  try {
    for await (const { bytes } of batches) {
      const input = viewOf(bytes);
      for (let from = 0; from < bytes.length; ) {
        let end = from + 2;
        for (let left = bytes[from + 1] as number; left > 0; left--)
          end += 4 + Math.max(0, input.getInt32(end));
        const cell = input.getInt32(end - 4);
        let pile = piles.get(cell);
        if (!pile) {
          pile = { ...room(pileBytes), used: 0, stretches: [] };
          piles.set(cell, pile);
        }
        if (pile.used + end - from > pile.buffer.length) {
          if (pile.used > 0) {
            await file.writeFile(pile.buffer.subarray(0, pile.used));
            pile.stretches.push({ position, length: pile.used });
            position += pile.used;
            pile.used = 0;
          }
          if (end - from > pile.buffer.length) Object.assign(pile, room(end - from));
        }
        // For a row, this is several times quicker than Buffer.copy. The last word overlaps the one before.
        const { view } = pile;
        const shift = pile.used - from;
        for (let at = from; at < end - 4; at += 4) view.setInt32(at + shift, input.getInt32(at, true), true);
        view.setInt32(end - 4 + shift, cell);
        pile.used += end - from;
        from = end;
      }
    }
    for (const [cell, pile] of piles) yield { cell, chunks: chunksOf(pile) };
  } finally {
    await file.close();
  }
}

function room(bytes: number): Pick<Pile, 'buffer' | 'view'> {
  const buffer = Buffer.allocUnsafe(bytes);
  return { buffer, view: viewOf(buffer) };
}
