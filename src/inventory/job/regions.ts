/** A half-open range of key hashes. */
export type HashRange = [from: number, to: number];

export const HASH_SPACE = 2 ** 32;

/**
 * The keys between two boundaries; null leaves that side open. The source decides how keys sort and on
 * which side a key equal to a boundary falls. `from` must not sort after `to`.
 */
export interface KeyRange {
  from: string | null;
  to: string | null;
}

/** The objects with a key in `keys` and a hash in one of `hashes`, which are sorted and disjoint. */
export interface Region {
  keys: KeyRange;
  hashes: HashRange[];
}

/** A region of a source without chunks. */
export function keyRegion(from: string | null, to: string | null): Region {
  return { keys: { from, to }, hashes: [[0, HASH_SPACE]] };
}

export const WHOLE_BUCKET: Region = keyRegion(null, null);

/** Sorts ranges and joins those that touch or overlap. */
export function mergeRanges(ranges: HashRange[]): HashRange[] {
  const merged: HashRange[] = [];
  for (const [from, to] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else if (from < to) merged.push([from, to]);
  }
  return merged;
}

/** The parts of `ranges` that are inside and outside `cover`. Both are sorted and disjoint. */
export function partitionRanges(
  ranges: HashRange[],
  cover: HashRange[],
): { inside: HashRange[]; outside: HashRange[] } {
  const inside: HashRange[] = [];
  const outside: HashRange[] = [];
  let next = 0;
  for (let [from, to] of ranges) {
    while (from < to) {
      const [coverFrom, coverTo] = cover[next] ?? [to, Infinity];
      if (coverTo <= from) {
        next++;
        continue;
      }
      const covered = coverFrom <= from;
      const end = Math.min(to, covered ? coverTo : coverFrom);
      (covered ? inside : outside).push([from, end]);
      from = end;
    }
  }
  return { inside, outside };
}

/** How many hashes the ranges hold. */
export function widthOf(ranges: HashRange[]): number {
  return ranges.reduce((width, [from, to]) => width + to - from, 0);
}

/**
 * Whether the regions hold every object exactly once.
 *
 * Each is a set of rectangles in the plane of keys and hashes. Mark every corner +1 or -1, alternating
 * round its rectangle: the marks cancel down to those of the whole plane just when the rectangles tile it.
 * That takes one pass and, unlike a sweep, no knowledge of the source's collation.
 */
export function tilesWholeBucket(regions: Region[]): boolean {
  const marks = new Map<string | boolean, Map<number, number>>();
  const markEdge = (key: string | boolean, hashes: HashRange[], sign: number): void => {
    const edge = marks.get(key) ?? new Map<number, number>();
    marks.set(key, edge);
    for (const [from, to] of hashes) {
      edge.set(from, (edge.get(from) ?? 0) + sign);
      edge.set(to, (edge.get(to) ?? 0) - sign);
    }
  };
  const mark = ({ keys, hashes }: Region, sign: number): void => {
    markEdge(keys.from ?? false, hashes, sign);
    markEdge(keys.to ?? true, hashes, -sign);
  };
  mark(WHOLE_BUCKET, -1);
  for (const region of regions) mark(region, 1);
  return [...marks.values()].every((edge) => [...edge.values()].every((sum) => sum === 0));
}
