import { createHash } from 'node:crypto';
import pMap from 'p-map';
import { PermanentError } from '../../base/errors.js';
import { isS3 } from '../../storage/location.js';
import type { Storage } from '../../storage/storage.js';
import type { GroupFiles } from '../formats/write-files.js';
import { openDestination, type Run } from '../job/run.js';
import type { CellChoice, CellPart } from '../job/source.js';
import { type RowBatch, wholeRows } from '../rows/batches.js';
import { type CellIndex, getPlannedCells } from './cell-index.js';
import { sortByCell } from './sort-by-cell.js';

export interface Reuse {
  cells: CellChoice;
  /** Takes the rows of the changed parts. */
  write(batches: AsyncIterable<RowBatch>): Promise<void>;
}

/** Makes a group's files of the earlier report's where the rows are the same, and of fresh rows elsewhere. */
export async function reuseEarlierFiles(
  staging: Storage,
  run: Run,
  output: GroupFiles,
  batchBytes: number,
  sizeColumn: number,
): Promise<Reuse> {
  const index = await getPlannedCells(staging, run);
  const { destination, base } = await openDestination(run.job);
  const changed = new Map<number, CellPart>();

  /** A store vouches for its own bytes. A directory's files are read through. */
  async function isIntact({ key, size, md5 }: CellIndex['files'][number]): Promise<boolean> {
    if (isS3(run.job.destination)) return (await destination.size(base + key)) === size;
    const hash = createHash('md5');
    for await (const bytes of (await destination.open(base + key)) ?? []) hash.update(bytes);
    return hash.digest('hex') === md5;
  }

  async function choose(parts: CellPart[]): Promise<number[]> {
    const wanted = new Set(parts.map(({ fingerprint }) => fingerprint));
    const offered = index.files.filter(({ part }) => wanted.has(part.fingerprint));
    const intact = await pMap(offered, isIntact, { concurrency: 8 });
    for (const part of parts) {
      const files = offered.filter((file, at) => file.part.fingerprint === part.fingerprint && intact[at]);
      if (files.reduce((sum, { rows }) => sum + rows, 0) !== part.rows) {
        changed.set(part.cell, part);
        continue;
      }
      for (const { key, ...file } of files) {
        output.add({
          ...file,
          origin: { place: 'destination', key: base + key },
          part: { ...file.part, cell: part.cell },
        });
      }
    }
    return [...changed.keys()];
  }

  async function write(batches: AsyncIterable<RowBatch>): Promise<void> {
    for await (const { cell, chunks } of sortByCell(batches, batchBytes)) {
      async function* batchesOfCell(): AsyncIterable<RowBatch> {
        for await (const bytes of chunks) yield wholeRows(bytes, sizeColumn);
      }
      const files = await output.write(batchesOfCell());
      const part = changed.get(cell);
      if (part?.rows !== files.reduce((sum, { rows }) => sum + rows, 0)) break;
      for (const file of files) file.part = { cell, fingerprint: part.fingerprint };
      changed.delete(cell);
    }
    if (changed.size > 0) {
      throw new PermanentError(
        'The source gave different rows to two queries in one snapshot. Its SELECT must be repeatable for incremental runs.',
      );
    }
  }

  return { cells: { boundaries: index.boundaries, choose }, write };
}
