// Notices an object that comes twice in rows of any order. Asking the production database to sort or group its
// rows would cost it far more than this costs us.
import { randomInt } from 'node:crypto';
import { PermanentError } from '../../base/errors.js';
import { openScratchFile, type ScratchFile } from '../../storage/files.js';

/** A CSV line may be three times as long as its row, and readers of a report take lines of up to 2 MB. */
const MOST_ROW_BYTES = 512 * 1024;
/** Hashes are split into parts by their first bits, so that each part can be searched alone, in the cache. */
const PART_BITS = 6;
const PARTS = 2 ** PART_BITS;
/**
 * A hash is two words. All parts together take 2 MB, for 250,000 rows; the rest waits in a temporary file. Were
 * this a power of two, the parts would compete for the same places in the cache.
 */
const PART_WORDS = 8176;

export interface RepeatFinder {
  /** Takes one row. Throws if it is too long for a report. */
  add(view: DataView, start: number, end: number): void;
  /** Frees memory, by writing the parts that have filled to the file. */
  spill(): Promise<void>;
  /** Whether two rows had the same 63-bit hash. Almost always, they are then the same object. */
  suspectsRepeat(): Promise<boolean>;
  close(): Promise<void>;
}

/** A row's first `identityColumns` say which object it is. A missing value counts as an empty one. */
export function repeatFinder(identityColumns: number): RepeatFinder {
  const words = new Int32Array(PARTS * PART_WORDS);
  const used = new Int32Array(PARTS);
  /** For each part, where in the file its earlier hashes lie. */
  const positions = Array.from({ length: PARTS }, (): number[] => []);
  const filled: { part: number; hashes: Int32Array }[] = [];
  let file: ScratchFile | undefined;
  let fileBytes = 0;
  // Two objects that happen to share a hash will not do so again when the group is retried.
  const seed = randomInt(2 ** 30);

  const inMemory = (part: number): Int32Array =>
    words.subarray(part * PART_WORDS, part * PART_WORDS + (used[part] as number));

  function add(view: DataView, start: number, rowEnd: number): void {
    if (rowEnd - start > MOST_ROW_BYTES)
      throw rowTooLong(Buffer.from(view.buffer, view.byteOffset + start, rowEnd - start));
    let high = seed;
    let low = 0;
    for (let column = 0, at = start + 2; column < identityColumns; column++) {
      const end = at + 4 + Math.max(0, view.getInt32(at));
      // It begins with the value's length. The last word overlaps the one before.
      for (let next = end > at + 4 ? at : end; next < end; next += 4) {
        const word = view.getInt32(Math.min(next, end - 4), true);
        high = Math.imul(high ^ (high >>> 15) ^ word, 0x9e3779b1);
        low = Math.imul((low ^ (low >>> 13)) + word + high, 0x85ebca6b);
      }
      at = end;
    }
    const part = high >>> (32 - PART_BITS);
    const count = used[part] as number;
    words[part * PART_WORDS + count] = high | 1;
    words[part * PART_WORDS + count + 1] = low;
    used[part] = count + 2;
    if (count + 2 < PART_WORDS) return;
    filled.push({ part, hashes: inMemory(part).slice() });
    used[part] = 0;
  }

  async function spill(): Promise<void> {
    for (const { part, hashes } of filled.splice(0)) {
      file ??= await openScratchFile();
      await file.writeFile(Buffer.from(hashes.buffer));
      positions[part]?.push(fileBytes);
      fileBytes += hashes.byteLength;
    }
  }

  async function suspectsRepeat(): Promise<boolean> {
    await spill();
    const stored = new Int32Array(PART_WORDS);
    let room = new Int32Array(0);
    for (const [part, earlier] of positions.entries()) {
      const latest = inMemory(part);
      const size = 2 ** Math.ceil(Math.log2(earlier.length * PART_WORDS + latest.length + 1) + 1);
      if (room.length < size) room = new Int32Array(size);
      else room.fill(0, 0, size);
      const table = room.subarray(0, size);
      if (!insertAll(table, latest)) return true;
      for (const position of earlier) {
        await file?.read(stored, 0, stored.byteLength, position);
        if (!insertAll(table, stored)) return true;
      }
    }
    return false;
  }

  return { add, spill, suspectsRepeat, close: async () => file?.close() };
}

/** Puts hashes into a table whose free places are 0, which no hash begins with. False if one is there already. */
function insertAll(table: Int32Array, hashes: Int32Array): boolean {
  const mask = table.length - 2;
  for (let at = 0; at < hashes.length; at += 2) {
    const high = hashes[at] as number;
    const low = hashes[at + 1] as number;
    let place = (low >>> 6) & mask;
    for (; table[place] !== 0; place = (place + 2) & mask) {
      if (table[place] === high && table[place + 1] === low) return false;
    }
    table[place] = high;
    table[place + 1] = low;
  }
  return true;
}

function rowTooLong(row: Buffer): PermanentError {
  const keyBytes = row.readInt32BE(2);
  const key = JSON.stringify(row.toString('utf8', 6, 6 + Math.min(keyBytes, 100)));
  return new PermanentError(
    `The row whose key ${keyBytes > 100 ? 'begins' : 'is'} ${key} has ${row.length} bytes, ${keyBytes} of them in the key. ` +
      `A report takes up to ${MOST_ROW_BYTES} for an object. Shorten the row, or leave it out in the source's SELECT.`,
  );
}
