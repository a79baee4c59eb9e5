// The options that all work on reports shares.
import { UsageError } from '../base/errors.js';

export interface Watcher {
  signal?: AbortSignal;
  onProgress?(text: string, fraction?: number): void;
}

export interface WorkspaceOptions extends Watcher {
  /** Past this many bytes of memory, DuckDB spills to disk. */
  memory?: number;
  /** Where downloads and spilled data go. */
  tempDir?: string;
}

/** S3 Standard's list price for a GiB-month in US dollars, for want of the user's own. */
export const DEFAULT_PRICE = 0.023;

export const FOLDER_SORTS = ['bytes', 'objects', 'cost', 'growth', 'name'] as const;

/** Programs may pass anything, and these numbers go into SQL or decide what is removed. */
export function requirePositiveIntegers(options: Record<string, number>): void {
  for (const [name, value] of Object.entries(options)) {
    if (!Number.isSafeInteger(value) || value < 1) {
      throw new UsageError(`The option ${name} must be a whole number of 1 or more, not ${value}.`);
    }
  }
}
