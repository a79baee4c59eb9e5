// An import reads all its files before it takes its turn to commit. Until then its counts wait in a temporary file.
import { type FileHandle, mkdtemp, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Transaction } from '../../database/pool.js';
import { type ImportedCounts, saveImportedCounts } from '../database/imported-counts.js';
import { NameList } from '../database/name-list.js';
import { withIds } from '../database/named-cells.js';
import { addNames, findNames, type NameTable } from '../database/names.js';
import { addWatchedEvents, type NumberedEvent } from '../database/watched-events.js';
import { addCells, CELLS_AT_ONCE } from '../pages/add.js';
import { CellList, DAY_SECONDS, periodStart } from '../pages/cells.js';
import { ByteReader } from '../pages/numbers.js';
import { sortCells, splitCells } from '../pages/sort.js';
import { packCells, unpackCells } from '../pages/user-pages.js';
import { hashName } from './overlap.js';

/** Where some bytes are in the file. */
type Extent = [position: number, length: number];

/** What is held in memory goes to the file when it reaches one of these. */
const SAVE_AT = { cells: 200_000, events: 2000, nameBytes: 64 * 1024 * 1024 };
/** What V8 spends on a name, besides its characters. */
const NAME_BYTES = 100;

/** Numbers the users or the actions of an import. A name that is met again after it was saved gets a second number. */
class PendingNames {
  /** By number. */
  readonly hashes: number[] = [];
  readonly saved: Extent[] = [];
  list = new NameList();
  bytes = 0;

  numberOf(name: string): number {
    const { names } = this.list;
    const first = this.hashes.length - names.length;
    const place = this.list.numberOf(name);
    if (first + place === this.hashes.length) {
      // A copy, since a name that was cut from a chunk of the log would keep all of that in memory.
      names[place] = ` ${name}`.slice(1);
      this.bytes += NAME_BYTES + 2 * name.length;
      this.hashes.push(hashName(name));
    }
    return first + place;
  }
}

export class PendingCounts {
  readonly users = new PendingNames();
  readonly actions = new PendingNames();
  /** Those of the file that is being read, with numbers for names. */
  cells = new CellList();
  events: NumberedEvent[] = [];
  readonly #file: FileHandle;
  #size = 0;
  readonly #savedCells: { importId: number; day: number; extent: Extent }[] = [];
  readonly #savedEvents: Extent[] = [];

  private constructor(file: FileHandle) {
    this.#file = file;
  }

  static async use<T>(work: (pending: PendingCounts) => Promise<T>): Promise<T> {
    const folder = await mkdtemp(join(tmpdir(), 'stocktake-import-'));
    const file = await open(join(folder, 'counts'), 'wx+');
    // An open file outlives its name, so nothing is left behind however the process ends.
    await rm(folder, { recursive: true });
    return work(new PendingCounts(file)).finally(() => file.close());
  }

  get isFull(): boolean {
    const nameBytes = Math.max(this.users.bytes, this.actions.bytes);
    return (
      this.cells.length >= SAVE_AT.cells ||
      this.events.length >= SAVE_AT.events ||
      nameBytes >= SAVE_AT.nameBytes
    );
  }

  async save(importId: number): Promise<void> {
    const [cells, events] = [this.cells.cells(), this.events];
    [this.cells, this.events] = [new CellList(), []];
    for (const [day, some] of splitCells(cells, (at) => periodStart(cells.times[at] as number, DAY_SECONDS)))
      this.#savedCells.push({ importId, day, extent: await this.#write(Buffer.concat(packCells(some))) });
    if (events.length > 0) this.#savedEvents.push(await this.#write(Buffer.from(JSON.stringify(events))));
    for (const names of [this.users, this.actions])
      if (names.bytes >= SAVE_AT.nameBytes) await this.#saveNames(names);
  }

  /** Adds all that was saved to the tables, day by day so that few pages are written twice. Call `lockCounts` first. */
  async commit(transaction: Transaction): Promise<void> {
    const [userIds, actionIds] = [
      await this.#addNames(transaction, 'users'),
      await this.#addNames(transaction, 'actions'),
    ];
    const saved = this.#savedCells.sort((a, b) => a.day - b.day);
    let [cells, records] = [new CellList(), [] as ImportedCounts[]];
    for (const [index, { importId, day, extent }] of saved.entries()) {
      const some = sortCells(
        withIds(unpackCells(new ByteReader(await this.#read(extent))), userIds, actionIds),
      );
      records.push({ importId, day, sign: 1, cells: some });
      cells.pushAll(some);
      const next = saved[index + 1];
      if (next && cells.length < (next.day === day ? 2 * CELLS_AT_ONCE : CELLS_AT_ONCE / 2)) continue;
      await saveImportedCounts(transaction, records.splice(0));
      await addCells(transaction, cells.cells());
      cells = new CellList();
    }
    for (const extent of this.#savedEvents) {
      const events: NumberedEvent[] = JSON.parse(`${await this.#read(extent)}`);
      await addWatchedEvents(
        transaction,
        events.map((event) => ({
          ...event,
          user: userIds[event.user] as number,
          action: actionIds[event.action] as number,
        })),
      );
    }
  }

  /** Returns the id for each number. */
  async #addNames(transaction: Transaction, table: NameTable): Promise<number[]> {
    await this.#saveNames(this[table]);
    let allIds: number[] = [];
    for (const extent of this[table].saved) {
      const names: string[] = JSON.parse(`${await this.#read(extent)}`);
      const { ids } = await findNames(transaction, table, names);
      await addNames(transaction, table, names, ids);
      allIds = allIds.concat(ids);
    }
    return allIds;
  }

  async #saveNames(names: PendingNames): Promise<void> {
    names.saved.push(await this.#write(Buffer.from(JSON.stringify(names.list.names))));
    [names.list, names.bytes] = [new NameList(), 0];
  }

  async #write(bytes: Buffer): Promise<Extent> {
    await this.#file.appendFile(bytes).catch((error) => {
      throw new Error(`Cannot keep counts in ${tmpdir()} (${error.code}). Set TMPDIR to a folder with room.`);
    });
    this.#size += bytes.length;
    return [this.#size - bytes.length, bytes.length];
  }

  async #read([position, length]: Extent): Promise<Buffer> {
    return (await this.#file.read(Buffer.allocUnsafe(length), 0, length, position)).buffer;
  }
}
