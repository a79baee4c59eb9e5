// People delete what a diff calls removed. If the reports are not of the same objects, that is everything.

import { PermanentError } from '../base/errors.js';
import type { Report } from './report.js';

/** Below this share of keys in common, two reports are taken to be of different things. */
const MIN_SHARED = 0.05;

/** Some keys: how many, and the first and last in order. */
export interface KeySpan {
  objects: number;
  first: string;
  last: string;
}

/** Refuses reports that say they cover different prefixes. */
export function checkScopes(old: Report, next: Report): void {
  if (old.details && next.details)
    checkPrefixes(old.details.scope.prefix, next.details.scope.prefix, 'cover');
}

/** For a list of removed objects: a report knows nothing of what was written after it was taken. */
export function checkOrder(old: Report, next: Report): void {
  if (old.time <= next.time) return;
  throw refusal(
    `are out of order: the old is of ${old.time.toISOString()} and the new of ${next.time.toISOString()}`,
  );
}

/**
 * Refuses reports whose keys show that they do not belong together. Only our own reports state their prefix;
 * for another's it is the folder that all its keys are in. As that can also change because objects came or
 * went, it stops a mere count only if most keys differ too.
 */
export function checkOverlap(
  old: Report,
  next: Report,
  keys: Record<'shared' | 'removed' | 'added', KeySpan[]>,
  forList: boolean,
): void {
  const [oldKeys, newKeys] = [keys.shared.concat(keys.removed), keys.shared.concat(keys.added)];
  const [shared, oldCount, newCount] = [count(keys.shared), count(oldKeys), count(newKeys)];
  const larger = Math.max(oldCount, newCount);
  if (shared < MIN_SHARED * (oldCount === 0 && !forList ? 0 : larger)) {
    throw refusal(`share almost no keys: ${shared} of ${oldCount} in the old and ${newCount} in the new`);
  }
  if (shared > 0 && !(old.details && next.details) && (forList || shared < larger / 2)) {
    checkPrefixes(commonFolder(oldKeys), commonFolder(newKeys), 'seem to cover');
  }
}

function checkPrefixes(old: string, next: string, verb: string): void {
  const describe = (prefix: string): string => (prefix ? JSON.stringify(prefix) : 'the whole bucket');
  if (old !== next) throw refusal(`${verb} different prefixes: ${describe(old)} and ${describe(next)}`);
}

function count(spans: KeySpan[]): number {
  return spans.reduce((sum, { objects }) => sum + objects, 0);
}

function commonFolder(spans: KeySpan[]): string {
  const [key = '', ...others] = spans.flatMap(({ first, last }) => [first, last]);
  let length = 0;
  while (length < key.length && others.every((other) => other[length] === key[length])) length++;
  return key.slice(0, key.slice(0, length).lastIndexOf('/') + 1);
}

function refusal(reason: string): PermanentError {
  return new PermanentError(
    `The reports ${reason}. Objects would be called added or removed that are not. If you mean to compare these two, add --force.`,
  );
}
