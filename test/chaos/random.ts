import { createHash } from 'node:crypto';

export type Random = ReturnType<typeof seededRandom>;

/** Each `purpose` has a stream of its own, so that timing in one part does not change the choices of another. */
export function seededRandom(seed: number, purpose: string) {
  let drawn = 0;
  const fraction = () =>
    createHash('sha256').update(`${seed} ${purpose} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  /** A whole number from `least` to `most`. */
  const between = (least: number, most: number) => least + Math.floor(fraction() * (most - least + 1));
  return {
    between,
    pick: <T>(items: readonly T[]) => items[between(0, items.length - 1)] as T,
    shuffle: <T>(items: readonly T[]) =>
      items
        .map((item) => ({ item, rank: fraction() }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}
