import type { Source } from '../../inventory/job/source.js';
import type { Naming } from '../job/run.js';

/** What a side knows of one object now. */
export interface Answer {
  /** Without the side's folder. */
  key: string;
  size?: number;
  /** ISO 8601. */
  lastModified?: string;
  eTag?: string;
  /** A row's own `id` and `key`. */
  id?: string;
  rowKey?: string;
  /** Set for a row that keeps the object from being an orphan, but does not say that it must exist. */
  optional?: boolean;
}

export interface SideFacts {
  /** By the side's own clock, in epoch milliseconds. */
  now: number;
  naming: Naming;
  /** What the keys of all its objects begin with, after the folder. */
  prefix: string;
}

/** One of the two things that are compared: it is read whole as an inventory, and then asked about single keys. */
export interface Side {
  source: Source;
  /** What goes before each of its keys: empty, or ending in a slash. */
  folder: string;
  /** Fails quickly if it could not be asked. */
  inspect(): Promise<SideFacts>;
  /**
   * Gives all that it has under these keys, which are in byte order, and perhaps more. With `comparesETags`, a store
   * asks for each object by itself, since only that tells whether its ETag is comparable.
   */
  ask(keys: string[], signal: AbortSignal, comparesETags?: boolean): Promise<Answer[]>;
}

/** Undefined for a time that is absent or infinite. */
export function isoTime(time: Date | string | number | null | undefined): string | undefined {
  return new Date(time ?? Number.NaN).toJSON() ?? undefined;
}
