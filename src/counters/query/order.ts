import type { Count } from '../pages/facts.js';

export interface NamedSum {
  time: number;
  user: string | undefined;
  action: string | undefined;
  count: Count;
  users: number;
}

/** The largest first, and ties by name and then by time. */
export function byRank(a: NamedSum, b: NamedSum): number {
  if (a.count !== b.count) return a.count > b.count ? -1 : 1;
  return compareNames(a.user, b.user) || compareNames(a.action, b.action) || a.time - b.time;
}

/** By code point, as PostgreSQL's "C" has it. JavaScript's own order differs beyond U+FFFF. */
function compareNames(a = '', b = ''): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

/** The first so many items in an order, without sorting all the others. */
export function smallest<T>(items: T[], count: number, compare: (a: T, b: T) => number): T[] {
  let kept: T[] = [];
  let cutoff: T | undefined;
  for (const item of items) {
    if (cutoff !== undefined && compare(item, cutoff) >= 0) continue;
    if (kept.push(item) < 2 * count) continue;
    kept = kept.sort(compare).slice(0, count);
    cutoff = kept.at(-1);
  }
  return kept.sort(compare).slice(0, count);
}
