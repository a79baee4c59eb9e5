import { randomInt } from 'node:crypto';

/** So that nobody can choose names that collide. */
const SEED = randomInt(2 ** 31);

/**
 * Numbers names from 0, in the order in which they are met. With many names the cost is cache misses, and a flat
 * table that keeps each name's hash beside its number has half as many as a Map.
 */
export class NameList {
  readonly names: string[] = [];
  /** Pairs of a hash and a number plus one, at most half of them in use. */
  #table = new Int32Array(16);

  find(name: string): number | undefined {
    const found = this.#table[this.#slotOf(name, hashOf(name)) + 1] as number;
    return found === 0 ? undefined : found - 1;
  }

  /** Adds the name if it is new. */
  numberOf(name: string, hash = hashOf(name)): number {
    const slot = this.#slotOf(name, hash);
    const found = this.#table[slot + 1] as number;
    if (found !== 0) return found - 1;
    this.#table[slot] = hash;
    this.#table[slot + 1] = this.names.push(name);
    if (4 * this.names.length > this.#table.length) this.#grow();
    return this.names.length - 1;
  }

  /** The same for many names, twice as fast: in a loop that does nothing else, the processor waits for many misses at once. */
  numbersOf(names: string[]): Int32Array {
    const [hashes, numbers] = [new Int32Array(names.length), new Int32Array(names.length)];
    for (let at = 0; at < names.length; at++) hashes[at] = hashOf(names[at] as string);
    const table = this.#table;
    for (let at = 0; at < names.length; at++) {
      const slot = ((hashes[at] as number) << 1) & (table.length - 2);
      numbers[at] = table[slot] === hashes[at] ? (table[slot + 1] as number) - 1 : -1;
    }
    for (let at = 0; at < names.length; at++)
      if ((numbers[at] as number) >= 0 && this.names[numbers[at] as number]?.length !== names[at]?.length)
        numbers[at] = -1;
    for (let at = 0; at < names.length; at++)
      if (numbers[at] === -1 || this.names[numbers[at] as number] !== names[at])
        numbers[at] = this.numberOf(names[at] as string, hashes[at]);
    return numbers;
  }

  /** Where the name is, or would go. */
  #slotOf(name: string | undefined, hash: number): number {
    const table = this.#table;
    const mask = table.length - 2;
    let slot = (hash << 1) & mask;
    while (
      table[slot + 1] !== 0 &&
      (table[slot] !== hash || this.names[(table[slot + 1] as number) - 1] !== name)
    )
      slot = (slot + 2) & mask;
    return slot;
  }

  #grow(): void {
    const old = this.#table;
    this.#table = new Int32Array(2 * old.length);
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      const slot = this.#slotOf(undefined, old[from] as number);
      this.#table[slot] = old[from] as number;
      this.#table[slot + 1] = old[from + 1] as number;
    }
  }
}

function hashOf(name: string): number {
  let hash = SEED;
  for (let at = 0; at < name.length; at++) {
    hash = Math.imul(hash ^ name.charCodeAt(at), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}
