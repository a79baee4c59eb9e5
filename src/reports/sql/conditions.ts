// Pieces of SQL that every question about a report's rows should agree on.
import { hasColumn, type Report } from '../report.js';

/** The condition for the objects that a plain listing would show. */
export function isCurrent(report: Report): string {
  const latest = hasColumn(report, 'is_latest') ? 'is_latest IS NOT FALSE' : 'true';
  return hasColumn(report, 'is_delete_marker') ? `${latest} AND is_delete_marker IS NOT TRUE` : latest;
}

/** A column's name, or a null if the report lacks it. */
export function columnOrNull(report: Report, column: string): string {
  return hasColumn(report, column) ? column : 'NULL';
}

/**
 * True if two ETags show different contents, false if they show the same, and null if they are not comparable.
 * They are not if one is missing, or ends in a number of parts: that kind depends on the size of the parts.
 */
export function eTagsDiffer(a: string, b: string): string {
  const plain = (eTag: string): string => `nullif(lower(trim(${eTag}, '"')), '')`;
  const inParts = (eTag: string): string => `regexp_matches(${plain(eTag)}, '-[0-9]+$')`;
  // The first case settles nearly every row, and is the cheapest.
  return `CASE WHEN ${a} = ${b} AND ${a} <> '' THEN false WHEN ${plain(a)} = ${plain(b)} THEN false
    WHEN NOT (${inParts(a)} OR ${inParts(b)}) THEN true END`;
}
