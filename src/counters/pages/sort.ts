import { CellList, type Cells, type Count, plus } from './cells.js';

/** Sorts the cells, and adds up those of the same time, action and user. */
export function sortCells(cells: Cells): Cells {
  let inOrder = 1;
  while (inOrder < cells.length && cells.compare(inOrder - 1, cells, inOrder) < 0) inOrder++;
  if (inOrder >= cells.length) return cells;

  const { times, actions, users, counts } = cells;
  const order = new Order(cells.length);
  const { places } = order;
  order.sortBy(times);
  const sorted = new CellList(cells.length);
  // One time's cells at a time, which mostly stay in the processor's cache.
  for (let from = 0, to = 0; from < cells.length; from = to) {
    const time = times[places[from] as number] as number;
    while (to < cells.length && times[places[to] as number] === time) to++;
    order.sortBy(users, from, to);
    order.sortBy(actions, from, to);
    for (let index = from; index < to; ) {
      const at = places[index++] as number;
      const action = actions[at] as number;
      const user = users[at] as number;
      let count = counts[at] as Count;
      while (
        index < to &&
        users[places[index] as number] === user &&
        actions[places[index] as number] === action
      )
        count = plus(count, counts[places[index++] as number] as Count);
      sorted.push(time, action, user, count);
    }
  }
  return sorted.cells();
}

/** Parts the cells by a whole number below 2^32, in its order. Within a part they keep theirs. */
export function splitCells(cells: Cells, keyOf: (at: number) => number): [key: number, cells: Cells][] {
  const keys = new Uint32Array(cells.length);
  for (let at = 0; at < keys.length; at++) keys[at] = keyOf(at);
  const order = new Order(cells.length);
  const { places } = order;
  let ordered = cells;
  if (order.sortBy(keys)) {
    const list = new CellList(cells.length);
    for (let index = 0; index < places.length; index++) list.pushFrom(cells, places[index] as number);
    ordered = list.cells();
  }
  const parts: [number, Cells][] = [];
  for (let from = 0, to = 0; from < cells.length; from = to) {
    const key = keys[places[from] as number] as number;
    while (to < cells.length && keys[places[to] as number] === key) to++;
    parts.push([key, ordered.slice(from, to)]);
  }
  return parts;
}

/** Adds two sorted lists up. A cell whose count comes to nothing is left out. */
export function mergeCells(a: Cells, b: Cells): Cells {
  const merged = new CellList(a.length + b.length);
  for (let inA = 0, inB = 0; inA < a.length || inB < b.length; ) {
    const order = inA === a.length ? 1 : inB === b.length ? -1 : a.compare(inA, b, inB);
    const count = plus(order <= 0 ? (a.counts[inA] as Count) : 0, order >= 0 ? (b.counts[inB] as Count) : 0);
    if (count > 0) merged.pushFrom(order <= 0 ? a : b, order <= 0 ? inA : inB, count);
    if (order <= 0) inA++;
    if (order >= 0) inB++;
  }
  return merged.cells();
}

const MAX_DIGIT_BITS = 11;

/** An order of the places in a list, by a stable radix sort, which is ten times as fast here as one that compares. */
class Order {
  readonly places: Uint32Array;
  readonly #spare: Uint32Array;
  readonly #starts = new Uint32Array(2 ** MAX_DIGIT_BITS + 1);

  constructor(length: number) {
    this.places = new Uint32Array(length);
    this.#spare = new Uint32Array(length);
    for (let at = 0; at < length; at++) this.places[at] = at;
  }

  /** Sorts a stretch of the places by their keys, and says whether any had to move. */
  sortBy(keys: Uint32Array, from = 0, to = keys.length): boolean {
    const { places } = this;
    const spare = this.#spare;
    const starts = this.#starts;
    let least = keys[places[from] as number] as number;
    let most = least;
    let isSorted = true;
    for (let index = from; index < to; index++) {
      const key = keys[places[index] as number] as number;
      if (key >= most) most = key;
      else isSorted = false;
      if (key < least) least = key;
    }
    if (isSorted) return false;

    const bits = Math.min(MAX_DIGIT_BITS, 34 - Math.clz32(to - from));
    const mask = (1 << bits) - 1;
    for (let shift = 0; shift < 32 - Math.clz32(most - least); shift += bits) {
      starts.fill(0, 0, mask + 2)[0] = from;
      for (let index = from; index < to; index++)
        (starts[((((keys[places[index] as number] as number) - least) >>> shift) & mask) + 1] as number)++;
      for (let digit = 1; digit <= mask; digit++) (starts[digit] as number) += starts[digit - 1] as number;
      for (let index = from; index < to; index++) {
        const at = places[index] as number;
        spare[(starts[(((keys[at] as number) - least) >>> shift) & mask] as number)++] = at;
      }
      places.set(spare.subarray(from, to), from);
    }
    return true;
  }
}
