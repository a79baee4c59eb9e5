import { compareKeys } from '../../storage/listing/entries.js';

/**
 * A key that a listing had, and how many keys it stands for: itself, and those since the landmark before. The next
 * listing of the bucket looks there for places to split.
 */
export type Landmark = [key: string, keys: number];

export const MOST_LANDMARKS = 1024;

/** Sorts landmarks and merges neighbours, until there are few enough and each stands for about as many keys. */
export function thinLandmarks(landmarks: Landmark[]): Landmark[] {
  const spacing = keysOf(landmarks) / MOST_LANDMARKS;
  const thinned: Landmark[] = [];
  let [passed, kept] = [0, 0];
  for (const [key, keys] of landmarks.toSorted(([a], [b]) => compareKeys(a, b))) {
    passed += keys;
    if (Math.floor(passed / spacing) === Math.floor(kept / spacing)) continue;
    thinned.push([key, passed - kept]);
    kept = passed;
  }
  return thinned;
}

export function keysOf(landmarks: Landmark[]): number {
  return landmarks.reduce((sum, [, keys]) => sum + keys, 0);
}
