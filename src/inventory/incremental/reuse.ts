import { isDeepStrictEqual } from 'node:util';
import zlib from 'node:zlib';
import pMap from 'p-map';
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
  const cells: Cell[] = [];

  /** A store vouches for its own bytes. A directory's files are read through. */
  async function isIntact({ key, size, crc32 }: CellFile): Promise<boolean> {
    if ((await destination.size(base + key)) !== size) return false;
    if (isS3(run.job.destination)) return true;
    let checksum = 0;
    for await (const bytes of (await destination.open(base + key)) ?? [])
      checksum = zlib.crc32(bytes, checksum);
    return checksum === crc32;
  }

  async function choose(spans: TimeSpan[]): Promise<Cell[]> {
    const same = earlier.filter((cell) => isUnchanged(cell, spans)).flatMap(filesOf);
    const intact = await pMap(same, isIntact, { concurrency: 8 });
    const usable = same.filter((_, at) => intact[at]);
    const unchanged = earlier.filter(
      (cell) => rowsOf(filesOf(cell).filter((file) => usable.includes(file))) === cell.rows,
    );
    for (const cell of cutIntoCells(spans, unchanged))
      cells.push({ ...cell, reused: unchanged.includes(cell) });
    for (const { key, ...file } of cells.filter(({ reused }) => reused).flatMap(filesOf))
      output.add({ ...file, origin: { place: 'destination', key: base + key } });
    return cells;
  }

  async function write(input: AsyncIterable<RowBatch>): Promise<void> {
    for await (const { cell, batches } of sortByCell(input, cells, batching))
      for (const file of await output.write(batches)) file.cell = cell;
  }

  return { cells: { boundaries: possibleBoundaries(earlier), choose }, write };
}
