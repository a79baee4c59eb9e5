import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import { PermanentError } from '../../base/errors.js';
import { isS3 } from '../../storage/location.js';
import type { Storage } from '../../storage/storage.js';
import type { GroupFiles } from '../formats/write-files.js';
import { openDestination, type Run } from '../job/run.js';
import type { Cell, CellChoice, Group, TimeSpan } from '../job/source.js';
import type { RowBatch } from '../rows/batches.js';
import { type CellFile, getEarlierIndex, isWorthTrying } from './cell-index.js';
import { cutIntoCells, isUnchanged, possibleBoundaries, rowsOf } from './cells.js';
import { type Batching, sortByCell } from './sort-by-cell.js';

export interface Reuse {
  cells: CellChoice;
  /** Takes the rows that the source gives once the cells are chosen. */
  write(batches: AsyncIterable<RowBatch>): Promise<void>;
}

/**
 * Makes a group's files of the earlier report's where the rows are the same, and of fresh rows elsewhere.
 * Undefined if the group is to be written as in a full run.
 */
export async function reuseEarlierFiles(
  staging: Storage,
  run: Run,
  group: Group,
  output: GroupFiles,
  batching: Batching,
): Promise<Reuse | undefined> {
  if (!run.job.incremental) return undefined;
  const index = await getEarlierIndex(staging, run);
  if (!isWorthTrying(index)) return undefined;
  const { destination, base } = await openDestination(run.job);
  const offered = index?.groups.find(({ region }) => isDeepStrictEqual([region], group.regions))?.files ?? [];
  const earlier = [...new Map(offered.map(({ cell }) => [cell.from, cell])).values()];
  const filesOf = ({ from }: TimeSpan): CellFile[] => offered.filter(({ cell }) => cell.from === from);
  /** The cells that are still to be written, by their numbers. */
  const unwritten = new Map<number, TimeSpan>();

  /** A store vouches for its own bytes. A directory's files are read through. */
  async function isIntact({ key, size, md5 }: CellFile): Promise<boolean> {
    if (isS3(run.job.destination)) return (await destination.size(base + key)) === size;
    const hash = createHash('md5');
    for await (const bytes of (await destination.open(base + key)) ?? []) hash.update(bytes);
    return hash.digest('hex') === md5;
  }

  async function choose(spans: TimeSpan[]): Promise<Cell[]> {
    const same = earlier.filter((cell) => isUnchanged(cell, spans)).flatMap(filesOf);
    const intact = await pMap(same, isIntact, { concurrency: 8 });
    const usable = same.filter((_, at) => intact[at]);
    const unchanged = earlier.filter(
      (cell) => rowsOf(filesOf(cell).filter((file) => usable.includes(file))) === cell.rows,
    );
    return cutIntoCells(spans, unchanged).map((cell, number) => {
      const reused = unchanged.includes(cell);
      if (!reused) unwritten.set(number, cell);
      for (const { key, ...file } of reused ? filesOf(cell) : [])
        output.add({ ...file, origin: { place: 'destination', key: base + key } });
      return { ...cell, reused };
    });
  }

  async function write(input: AsyncIterable<RowBatch>): Promise<void> {
    for await (const { number, batches } of sortByCell(input, unwritten, batching)) {
      const files = await output.write(batches);
      const cell = unwritten.get(number);
      if (cell?.rows !== rowsOf(files)) break;
      for (const file of files) file.cell = cell;
      unwritten.delete(number);
    }
    if (unwritten.size > 0) {
      throw new PermanentError(
        'The source gave different rows to two queries in one snapshot. Its SELECT must be repeatable for incremental runs.',
      );
    }
  }

  return { cells: { boundaries: possibleBoundaries(earlier), choose }, write };
}
