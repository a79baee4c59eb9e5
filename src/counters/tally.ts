/** Some counts of one action in one slice. */
export type Column = [slice: number, action: string, users: string[], counts: number[]];

interface NumberedColumn {
  number: number;
  /** The numbers of its users. */
  users: number[];
}

// What V8 spends on each, besides the name.
const CELL_BYTES = 60;
const USER_BYTES = 70;
const COLUMN_BYTES = 400;

/** No Map holds more, so a column's number and a user's fit in one key. */
const MAX_USERS = 2 ** 24;
const COLUMN_LENGTH = 4096;

/**
 * Adds counts up by slice, action and user. This is the hot path, and what it costs is cache misses. So names are
 * numbered in small Maps, and the many counts lie beside their keys in one flat hash table, which makes a repeat
 * more than twice as fast as in nested Maps.
 */
export class Tally {
  cells = 0;
  columnCount = 0;
  /** An estimate of the memory held. */
  bytes = 0;
  /** Each once. */
  readonly users: string[] = [];
  readonly #userNumbers = new Map<string, number>();
  readonly #slices = new Map<number, Map<string, NumberedColumn>>();
  #slice = Number.NaN;
  #actions: Map<string, NumberedColumn> | undefined;
  /** Pairs of key and count, at most half of them in use. Key 0 is free. */
  #table = new Float64Array(8);
  /** Sums that were set aside before they could pass 2^53. */
  readonly #overflow: Column[] = [];

  add(slice: number, user: string, action: string, count: number): void {
    const column = this.#actionsIn(slice)?.get(action) ?? this.#addColumn(action);
    const userNumber = this.#userNumbers.get(user) ?? this.#addUser(user);
    if (!this.#increaseCell(column.number, userNumber, count)) this.#grow(column, userNumber, action, count);
  }

  /** Like `add`, but returns false instead of taking more memory. */
  increase(slice: number, user: string, action: string, count: number): boolean {
    const column = this.#actionsIn(slice)?.get(action);
    const userNumber = column && this.#userNumbers.get(user);
    return (
      column !== undefined && userNumber !== undefined && this.#increaseCell(column.number, userNumber, count)
    );
  }

  /** All that has been added, in pieces small enough not to pause the event loop. */
  *columns(): Generator<Column> {
    for (const [slice, actions] of this.#slices) {
      for (const [action, { number, users }] of actions) {
        for (let from = 0; from < users.length; from += COLUMN_LENGTH) {
          const some = users.slice(from, from + COLUMN_LENGTH);
          const counts = some.map((user) => this.#table[this.#find(number, user) + 1] as number);
          yield [slice, action, some.map((user) => this.users[user] as string), counts];
        }
      }
    }
    yield* this.#overflow;
  }

  #actionsIn(slice: number): Map<string, NumberedColumn> | undefined {
    if (slice !== this.#slice) {
      this.#slice = slice;
      this.#actions = this.#slices.get(slice);
    }
    return this.#actions;
  }

  #increaseCell(column: number, user: number, count: number): boolean {
    const at = this.#find(column, user);
    const sum = (this.#table[at + 1] as number) + count;
    if (this.#table[at] === 0 || sum > Number.MAX_SAFE_INTEGER) return false;
    this.#table[at + 1] = sum;
    return true;
  }

  /** Where the cell is, or would go. A column's users start out side by side, so the early, busy ones share cache lines. */
  #find(column: number, user: number): number {
    const table = this.#table;
    const key = column * MAX_USERS + user;
    const mask = table.length - 2;
    let at = ((Math.imul(column, 0x9e3779b1) + user) << 1) & mask;
    while (table[at] !== key && table[at] !== 0)
      at = (at + ((Math.imul(user + column, 0x85ebca6b) >> 6) << 2) + 2) & mask;
    return at;
  }

  #grow(column: NumberedColumn, user: number, action: string, count: number): void {
    const at = this.#find(column.number, user);
    this.bytes += CELL_BYTES;
    const earlier = this.#table[at + 1] as number;
    this.#table[at + 1] = count;
    if (this.#table[at] !== 0) {
      this.#overflow.push([this.#slice, action, [this.users[user] as string], [earlier]]);
      return;
    }
    this.#table[at] = column.number * MAX_USERS + user;
    column.users.push(user);
    if (++this.cells * 4 > this.#table.length) this.#rehash();
  }

  #rehash(): void {
    const old = this.#table;
    this.#table = new Float64Array(old.length * 2);
    for (let from = 0; from < old.length; from += 2) {
      const key = old[from] as number;
      if (key === 0) continue;
      const at = this.#find(Math.floor(key / MAX_USERS), key & (MAX_USERS - 1));
      this.#table[at] = key;
      this.#table[at + 1] = old[from + 1] as number;
    }
  }

  #addUser(user: string): number {
    this.#userNumbers.set(user, this.users.length);
    this.bytes += USER_BYTES + 2 * user.length;
    return this.users.push(user) - 1;
  }

  #addColumn(action: string): NumberedColumn {
    if (!this.#actions) {
      this.#actions = new Map();
      this.#slices.set(this.#slice, this.#actions);
    }
    const column = { number: ++this.columnCount, users: [] };
    this.#actions.set(action, column);
    this.bytes += COLUMN_BYTES + 2 * action.length;
    return column;
  }
}
