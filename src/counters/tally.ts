/** The counts of one action in one slice. A user appears twice only where a sum would pass 2^53. */
export type Column = [slice: number, action: string, users: string[], counts: number[]];

interface IndexedColumn {
  users: string[];
  counts: number[];
  positions: Map<string, number>;
}

// What V8 spends on each, besides the name.
const CELL_BYTES = 80;
const COLUMN_BYTES = 600;

/** Adds counts up by slice, action and user. This is the hot path: a repeat costs two lookups and no allocation. */
export class Tally {
  readonly columns: Column[] = [];
  cells = 0;
  /** An estimate of the memory held. */
  bytes = 0;
  readonly #slices = new Map<number, Map<string, IndexedColumn>>();
  #slice = Number.NaN;
  #actions: Map<string, IndexedColumn> | undefined;

  /** Without `mayGrow`, returns false instead of taking more memory. */
  add(slice: number, user: string, action: string, count: number, mayGrow = true): boolean {
    if (slice !== this.#slice) {
      this.#slice = slice;
      this.#actions = this.#slices.get(slice);
    }
    let column = this.#actions?.get(action);
    const position = column?.positions.get(user);
    if (column && position !== undefined) {
      const sum = (column.counts[position] as number) + count;
      if (sum <= Number.MAX_SAFE_INTEGER) {
        column.counts[position] = sum;
        return true;
      }
    }
    if (!mayGrow) return false;
    column ??= this.#openColumn(slice, action);
    column.positions.set(user, column.users.length);
    column.users.push(user);
    column.counts.push(count);
    this.cells++;
    this.bytes += CELL_BYTES + 2 * user.length;
    return true;
  }

  #openColumn(slice: number, action: string): IndexedColumn {
    if (!this.#actions) {
      this.#actions = new Map();
      this.#slices.set(slice, this.#actions);
    }
    const column: IndexedColumn = { users: [], counts: [], positions: new Map() };
    this.#actions.set(action, column);
    this.columns.push([slice, action, column.users, column.counts]);
    this.bytes += COLUMN_BYTES + 2 * action.length;
    return column;
  }
}
