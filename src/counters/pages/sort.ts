import { type Count, FactList, type Facts, plus } from './facts.js';

/** Sorts the facts, and adds up those of the same time, action and user. */
export function sortFacts(facts: Facts): Facts {
  let inOrder = 1;
  while (inOrder < facts.length && facts.compare(inOrder - 1, facts, inOrder) < 0) inOrder++;
  if (inOrder >= facts.length) return facts;

  const { times, actions, users, counts } = facts;
  const order = new Order(facts.length);
  const { places } = order;
  order.sortBy(times);
  const sorted = new FactList(facts.length);
  // One time's facts at a time, which mostly stay in the processor's cache.
  for (let from = 0, to = 0; from < facts.length; from = to) {
    const time = times[places[from] as number] as number;
    while (to < facts.length && times[places[to] as number] === time) to++;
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
  return sorted.facts();
}

/** Parts the facts by a whole number below 2^32, in its order. Within a part they keep theirs. */
export function splitFacts(facts: Facts, keyOf: (at: number) => number): [key: number, facts: Facts][] {
  const keys = new Uint32Array(facts.length);
  for (let at = 0; at < keys.length; at++) keys[at] = keyOf(at);
  const order = new Order(facts.length);
  const { places } = order;
  let ordered = facts;
  if (order.sortBy(keys)) {
    const list = new FactList(facts.length);
    for (let index = 0; index < places.length; index++) list.pushFrom(facts, places[index] as number);
    ordered = list.facts();
  }
  const parts: [number, Facts][] = [];
  for (let from = 0, to = 0; from < facts.length; from = to) {
    const key = keys[places[from] as number] as number;
    while (to < facts.length && keys[places[to] as number] === key) to++;
    parts.push([key, ordered.slice(from, to)]);
  }
  return parts;
}

/** Adds two sorted lists up. A fact whose count comes to nothing is left out. */
export function mergeFacts(a: Facts, b: Facts): Facts {
  const merged = new FactList(a.length + b.length);
  for (let inA = 0, inB = 0; inA < a.length || inB < b.length; ) {
    const order = inA === a.length ? 1 : inB === b.length ? -1 : a.compare(inA, b, inB);
    const count = plus(order <= 0 ? (a.counts[inA] as Count) : 0, order >= 0 ? (b.counts[inB] as Count) : 0);
    if (count > 0) merged.pushFrom(order <= 0 ? a : b, order <= 0 ? inA : inB, count);
    if (order <= 0) inA++;
    if (order >= 0) inB++;
  }
  return merged.facts();
}

const MAX_DIGIT_BITS = 11;

/** An order of the places in a list, by a stable radix sort, which is ten times as fast here as one that compares. */
class Order {
  readonly places: Uint32Array;
  /** Two lists of pairs, of a key and its place, between which the passes move them. */
  #pairs = new Uint32Array(0);
  #spare = new Uint32Array(0);
  readonly #starts = new Uint32Array(2 ** MAX_DIGIT_BITS + 1);

  constructor(length: number) {
    this.places = new Uint32Array(length);
    for (let at = 0; at < length; at++) this.places[at] = at;
  }

  /** Sorts a stretch of the places by their keys, and says whether any had to move. */
  sortBy(keys: Uint32Array, from = 0, to = keys.length): boolean {
    const { places } = this;
    let inOrder = from + 1;
    while (
      inOrder < to &&
      (keys[places[inOrder - 1] as number] as number) <= (keys[places[inOrder] as number] as number)
    )
      inOrder++;
    if (inOrder >= to) return false;

    const end = 2 * (to - from);
    if (this.#pairs.length < end) [this.#pairs, this.#spare] = [new Uint32Array(end), new Uint32Array(end)];
    let pairs = this.#pairs;
    let spare = this.#spare;
    const first = keys[places[from] as number] as number;
    let differingBits = 0;
    for (let index = from, at = 0; index < to; index++, at += 2) {
      const key = keys[places[index] as number] as number;
      pairs[at] = key;
      pairs[at + 1] = places[index] as number;
      differingBits |= key ^ first;
    }
    const bits = Math.min(MAX_DIGIT_BITS, 33 - Math.clz32(end));
    for (
      let shift = 31 - Math.clz32(differingBits & -differingBits);
      shift < 32 - Math.clz32(differingBits);
      shift += bits
    ) {
      this.#distribute(pairs, spare, end, shift, (1 << bits) - 1);
      const filled = spare;
      spare = pairs;
      pairs = filled;
    }
    for (let index = from, at = 1; index < to; index++, at += 2) places[index] = pairs[at] as number;
    return true;
  }

  /** Copies pairs in the order of one digit of their keys. */
  #distribute(pairs: Uint32Array, into: Uint32Array, end: number, shift: number, mask: number): void {
    const starts = this.#starts.fill(0, 0, mask + 2);
    for (let at = 0; at < end; at += 2) (starts[(((pairs[at] as number) >>> shift) & mask) + 1] as number)++;
    for (let digit = 1; digit <= mask; digit++) (starts[digit] as number) += starts[digit - 1] as number;
    for (let at = 0; at < end; at += 2) {
      const to = 2 * (starts[((pairs[at] as number) >>> shift) & mask] as number)++;
      into[to] = pairs[at] as number;
      into[to + 1] = pairs[at + 1] as number;
    }
  }
}
