// An import reads all its files before it takes its turn to commit. Until then its counts wait in a temporary file.
import { type FileHandle, mkdtemp, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Transaction } from '../../database/pool.js';
import { type ImportedCounts, saveImportedCounts } from '../database/imported-counts.js';
import { NameList } from '../database/name-list.js';
import { withIds } from '../database/named-facts.js';
import { findNames, type NameTable, numberNames } from '../database/names.js';
import { addWatchedEvents, type NumberedEvent } from '../database/watched-events.js';
import { addLaidOut, FACTS_AT_ONCE, layOut } from '../pages/add.js';
import { DAY_SECONDS, FactList, periodStart } from '../pages/facts.js';
import { ByteReader } from '../pages/numbers.js';
import { sortFacts, splitFacts } from '../pages/sort.js';
import { packFacts, unpackFacts } from '../pages/user-pages.js';
import { hashName } from './overlap.js';

/** Where some bytes are in the file. */
type Extent = [position: number, length: number];

interface SavedFacts {
  importId: number;
  day: number;
  length: number;
  extent: Extent;
}

/** What is held in memory goes to the file when it reaches one of these. */
const SAVE_AT = { facts: 200_000, events: 2000, nameBytes: 64 * 1024 * 1024 };
/** What V8 spends on a name, besides its characters. */
const NAME_BYTES = 100;

/** Numbers the users or the actions of an import. A name that is met again after it was saved gets a second number. */
class PendingNames {
  /** By number. */
  readonly hashes: number[] = [];
  readonly saved: Extent[] = [];
  list = new NameList();
  bytes = 0;

  /** The number of each name, and its hash. */
  identify(some: string[]): { numbers: Int32Array; hashes: Int32Array } {
    const { names } = this.list;
    const known = names.length;
    const first = this.hashes.length - known;
    const numbers = this.list.numbersOf(some);
    for (let place = known; place < names.length; place++) {
      // A copy, since a name that was cut from a chunk of the log would keep all of that in memory.
      const name = ` ${names[place]}`.slice(1);
      names[place] = name;
      this.bytes += NAME_BYTES + 2 * name.length;
      this.hashes.push(hashName(name));
    }
    const hashes = new Int32Array(some.length);
    for (let at = 0; at < some.length; at++) {
      (numbers[at] as number) += first;
      hashes[at] = this.hashes[numbers[at] as number] as number;
    }
    return { numbers, hashes };
  }
}

export class PendingCounts {
  readonly users = new PendingNames();
  readonly actions = new PendingNames();
  /** Those of the file that is being read, with numbers for names. */
  facts = new FactList();
  events: NumberedEvent[] = [];
  readonly #file: FileHandle;
  #size = 0;
  readonly #savedFacts: SavedFacts[] = [];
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
      this.facts.length >= SAVE_AT.facts ||
      this.events.length >= SAVE_AT.events ||
      nameBytes >= SAVE_AT.nameBytes
    );
  }

  async save(importId: number): Promise<void> {
    const [facts, events] = [this.facts.facts(), this.events];
    [this.facts, this.events] = [new FactList(), []];
    for (const [day, some] of splitFacts(facts, (at) => periodStart(facts.times[at] as number, DAY_SECONDS)))
      this.#savedFacts.push({
        importId,
        day,
        length: some.length,
        extent: await this.#write(Buffer.concat(packFacts(some))),
      });
    if (events.length > 0) this.#savedEvents.push(await this.#write(Buffer.from(JSON.stringify(events))));
    for (const names of [this.users, this.actions])
      if (names.bytes >= SAVE_AT.nameBytes) await this.#saveNames(names);
  }

  /** Adds all that was saved to the tables, day by day so that few pages are written twice. Call `lockCounts` first. */
  async commit(transaction: Transaction): Promise<void> {
    const users = await this.#numberNames(transaction, 'users');
    const actions = await this.#numberNames(transaction, 'actions');
    const [userIds, actionIds] = [users.ids, actions.ids];
    const nameStatements = [...users.statements, ...actions.statements];
    for (const group of this.#groups()) {
      const read = await Promise.all(group.map(({ extent }) => this.#read(extent)));
      // The database stores some of the names while this process sorts.
      const storing = transaction.query(nameStatements.shift() ?? '');
      const facts = new FactList();
      const records = group.map(({ importId, day }, index): ImportedCounts => {
        const some = sortFacts(
          withIds(unpackFacts(new ByteReader(read[index] as Buffer)), userIds, actionIds),
        );
        facts.pushAll(some);
        return { importId, day, sign: 1, facts: some };
      });
      const laidOut = layOut(facts.facts());
      await storing;
      await saveImportedCounts(transaction, records);
      await addLaidOut(transaction, laidOut);
    }
    for (const statement of nameStatements) await transaction.query(statement);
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

  /** The saved facts, some whole days at a time, unless a day has too many. */
  *#groups(): Generator<SavedFacts[]> {
    const saved = this.#savedFacts.sort((a, b) => a.day - b.day);
    for (let from = 0, to = 1, length = 0; to <= saved.length; to++) {
      const [last, next] = [saved[to - 1] as SavedFacts, saved[to]];
      length += last.length;
      if (next && length < (next.day === last.day ? 2 * FACTS_AT_ONCE : FACTS_AT_ONCE / 2)) continue;
      yield saved.slice(from, to);
      [from, length] = [to, 0];
    }
  }

  /** Returns the id for each number, and the statements that store the last of the names. */
  async #numberNames(
    transaction: Transaction,
    table: NameTable,
  ): Promise<{ ids: Int32Array; statements: string[] }> {
    await this.#saveNames(this[table]);
    const allIds = new Int32Array(this[table].hashes.length);
    let [statements, first] = [[] as string[], 0];
    for (const extent of this[table].saved) {
      for (const statement of statements) await transaction.query(statement);
      const names: string[] = JSON.parse(`${await this.#read(extent)}`);
      const { ids } = await findNames(transaction, table, names);
      statements = await numberNames(transaction, table, names, ids);
      allIds.set(ids, first);
      first += ids.length;
    }
    return { ids: allIds, statements };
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
