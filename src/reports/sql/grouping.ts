// How `--prefix` and `--depth` divide keys into groups.
import { quotedString } from '@duckdb/node-api';
import { UsageError } from '../../base/errors.js';
import { requirePositiveIntegers } from '../options.js';

export interface Grouping {
  /** Count only keys that begin with this. */
  prefix: string;
  /** How many folders below `prefix` make a group. */
  depth: number;
}

const MAX_DEPTH = 1000;

export function groupingOf({ prefix = '', depth = 1 }: Partial<Grouping>, leastDepth = 1): Grouping {
  if (depth !== leastDepth) requirePositiveIntegers({ depth });
  if (depth > MAX_DEPTH) throw new UsageError(`The option depth can be at most ${MAX_DEPTH}.`);
  if (prefix.includes('\0')) throw new UsageError('A prefix cannot hold a NUL character.');
  return { prefix, depth };
}

/** Whether a prefix is a whole folder, or the whole bucket. */
export function isFolder(prefix: string): boolean {
  return prefix === '' || prefix.endsWith('/');
}

/** The depth of the outermost folders that begin with `prefix`: 0 for the bucket, 1 for both `acme/` and `ac`. */
export function depthOf(prefix: string): number {
  return prefix.split('/').length - Number(isFolder(prefix));
}

/** SQL for the group of `key`: the key up to the `depth`th slash after `prefix`, or up to its last if it has fewer. */
export function groupOf(key: string, { prefix, depth }: Grouping): string {
  if (prefix === '' && depth === 1) return `left(${key}, instr(${key}, '/'))`;
  // Someone who types acme wants to see inside acme/.
  const slash = isFolder(prefix) ? '' : '/?';
  return `regexp_extract(${key}, '^' || regexp_escape(${quotedString(prefix)}) || '${slash}(?:[^/]*/){0,${depth}}')`;
}
