import type { Transaction } from '../../database/pool.js';
import type { NameList } from '../database/name-list.js';
import { findNames, type NameTable, readNames } from '../database/names.js';

/** The ids of the names in the ring, in one revision. A name that is not stored gets an id after the last stored one. */
export class LiveNames {
  /** By place in the list. */
  readonly ids: number[] = [];
  readonly forgottenUntil = new Map<number, number>();
  readonly list: NameList;
  readonly #table: NameTable;
  readonly #firstUnstored: number;

  constructor(table: NameTable, list: NameList, lastStoredId: number) {
    this.#table = table;
    this.list = list;
    this.#firstUnstored = lastStoredId + 1;
  }

  /** No id is as large. */
  get idLimit(): number {
    return this.#firstUnstored + this.ids.length;
  }

  /** Looks up the names that the list has gained. */
  async update(transaction: Transaction): Promise<void> {
    const known = this.ids.length;
    const found = await findNames(transaction, this.#table, this.list.names.slice(known));
    for (const id of found.ids) this.ids.push(id || this.idLimit);
    for (const [place, until] of found.forgottenUntil) this.forgottenUntil.set(known + place, until);
  }

  idOf(name: string): number | undefined {
    return this.ids[this.list.find(name) ?? -1];
  }

  isForgotten(name: string, slice: number): boolean {
    return slice <= (this.forgottenUntil.get(this.list.find(name) ?? -1) ?? 0);
  }

  /** Gives the name of any of these ids, stored or not. */
  async namesOf(transaction: Transaction, ids: number[]): Promise<(id: number) => string> {
    const storedIds = new Set(ids.filter((id) => id < this.#firstUnstored));
    const stored = await readNames(transaction, this.#table, [...storedIds]);
    return (id) =>
      (id < this.#firstUnstored ? stored.get(id) : this.list.names[id - this.#firstUnstored]) as string;
  }
}
