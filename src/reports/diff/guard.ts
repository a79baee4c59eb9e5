// People delete what a diff calls removed. If the reports are not of the same objects, that is everything.

import { dirname } from 'node:path';
import { PermanentError } from '../../base/errors.js';
import { isDatedAhead } from '../../report-format/dates.js';
import { hasColumn, type Report } from '../report.js';
import { select, type Workspace } from '../sql/workspace.js';

/** Below this share of keys in common, two reports are taken to be of different things. */
const MIN_SHARED = 0.05;

/** A report that records no exact times may have begun this much earlier than it seems, and ended this much later. */
const ROUGH_TIME_MS = 30 * 60_000;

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

/** An app writes an object and its row at different moments, so live objects seem to be on one side only. */
export function checkSourceKinds(old: Report, next: Report): void {
  if (areOfOneKind(old, next)) return;
  const verb = sourceKind(old) && sourceKind(next) ? 'are' : 'may be';
  throw refusal(
    `${verb} of a table and of a bucket, and a list would name the uploads that were under way. ` +
      'Use "stocktake reconcile", which asks again about every object that it lists',
  );
}

/** Whether both reports are known to be of tables, or both of buckets' own listings. */
export function areOfOneKind(old: Report, next: Report): boolean {
  const [oldKind, newKind] = [sourceKind(old), sourceKind(next)];
  return oldKind && newKind ? oldKind === newKind : haveOneSource(old, next);
}

/** Undefined for a report in which 0.1.0 recorded only the name of its source. */
function sourceKind({ details }: Report): string | undefined {
  if (!details) return 'listing';
  if (details.sourceKind) return details.sourceKind;
  const scheme = /^(\w+):\/\//.exec(details.scope.source)?.[1];
  return scheme && (scheme === 's3' ? 'listing' : 'table');
}

function haveOneSource(old: Report, next: Report): boolean {
  return old.details?.scope.source === next.details?.scope.source;
}

/**
 * For a list of removed objects, the old report must have ended before the new one began. Otherwise an object that
 * was written in between is in the old one only. `oldView` holds the old report's rows.
 */
export async function checkOrder(
  workspace: Workspace,
  oldView: string,
  old: Report,
  next: Report,
): Promise<void> {
  if (old.url === next.url) return;
  const ahead = [old, next].find(isDatedAhead);
  if (ahead) throw refusal(`may be out of order: ${ahead.url} is dated in the future`);

  const [readUntil, readFrom] = [old.details?.readUntil, next.details?.readFrom];
  if (!(readUntil && readFrom) && areInTurn(old, next)) return;
  const ended = readUntil ? Date.parse(readUntil) : await estimateEnd(workspace, oldView, old);
  // Another server's report may be of a standby that was behind.
  const asOf = haveOneSource(old, next) ? undefined : next.details?.asOf;
  const began = Math.min(
    next.time.getTime() - (readFrom ? 0 : ROUGH_TIME_MS),
    asOf ? Date.parse(asOf) : Infinity,
  );
  if (ended <= began) return;
  throw refusal(
    readUntil && readFrom
      ? `are out of order: the old was read until ${readUntil}, and the new from ${new Date(began).toISOString()}`
      : `may be out of order: the old is of ${old.time.toISOString()}, the new is of ${next.time.toISOString()}, ` +
          'and they do not both record exactly when they were read',
  );
}

/** A configuration has one job at a time, so the minutes that its manifests name are in the true order. */
function areInTurn(old: Report, next: Report): boolean {
  const dataFolder = ({ manifest: { destinationBucket, files } }: Report): string | undefined =>
    files[0] && `${destinationBucket}/${dirname(files[0].key)}`;
  if (!dataFolder(old) || dataFolder(old) !== dataFolder(next) || !haveOneSource(old, next)) return false;
  return Number(old.manifest.creationTimestamp) < Number(next.manifest.creationTimestamp);
}

/** A long job gives itself away by the objects that were written while it ran. */
async function estimateEnd(workspace: Workspace, view: string, report: Report): Promise<number> {
  const sql = `SELECT epoch_ms(max(last_modified_date)) AS time FROM ${view}`;
  const [newest] = hasColumn(report, 'last_modified_date')
    ? await select<{ time: number | null }>(workspace, 'Finding the newest object', sql)
    : [];
  return Math.max(report.time.getTime(), newest?.time ?? 0) + ROUGH_TIME_MS;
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
  // A bucket that was emptied is what its owner most needs to see.
  if (!forList && areOfOneConfiguration(old, next)) return;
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

/** Whether both lie in one folder, and record that they read the same bucket of the same source. */
function areOfOneConfiguration(old: Report, next: Report): boolean {
  return (
    old.details !== undefined &&
    old.location.url === next.location.url &&
    old.manifest.sourceBucket === next.manifest.sourceBucket &&
    haveOneSource(old, next)
  );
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
