import { openScratchFile } from '../../storage/files.js';
import type { RowBatch } from '../row-batches.js';
import { int32At } from '../rows.js';

/** A cell's rows: some waiting in a buffer, the earlier ones in stretches of the file. */
interface Pile {
  buffer: Buffer;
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
    for (const { position, length } of stretches) {
      yield (await file.read(Buffer.allocUnsafe(length), 0, length, position)).buffer;
    }
    yield buffer.subarray(0, used);
  }

  try {
    for await (const { bytes } of batches) {
      for (let from = 0; from < bytes.length; ) {
        let end = from + 2;
        for (let left = bytes[from + 1] as number; left > 0; left--)
          end += 4 + Math.max(0, int32At(bytes, end));
        const cell = int32At(bytes, end - 4);
        let pile = piles.get(cell);
        if (!pile) {
          pile = { buffer: Buffer.alloc(0), used: 0, stretches: [] };
          piles.set(cell, pile);
        }
        if (pile.used + end - from > pile.buffer.length) {
          if (pile.used > 0) {
            await file.writeFile(pile.buffer.subarray(0, pile.used));
            pile.stretches.push({ position, length: pile.used });
            position += pile.used;
            pile.used = 0;
          }
          if (end - from > pile.buffer.length)
            pile.buffer = Buffer.allocUnsafe(Math.max(pileBytes, end - from));
        }
        pile.used += bytes.copy(pile.buffer, pile.used, from, end);
        from = end;
      }
    }
    for (const [cell, pile] of piles) yield { cell, chunks: chunksOf(pile) };
  } finally {
    await file.close();
  }
}
