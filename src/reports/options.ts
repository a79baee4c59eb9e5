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
  /**
   * For the server's questions about folders: fail, instead of reading the report, where its index is missing or
   * cannot answer.
   * @internal
   */
  indexOnly?: boolean;
}

/** What a GiB costs for a month, in any currency. */
export interface Prices {
  /** For every storage class that `classPrices` does not name. */
  price?: number;
  /** By storage class, in any letter case. */
  classPrices?: Record<string, number>;
}

/** S3 Standard's list price for a GiB-month in US dollars, for want of the user's own. */
export const DEFAULT_PRICE = 0.023;

/** Adds prices as people type them, apart by spaces, to the earlier ones: `0.023 GLACIER=0.004`. */
export function parsePrices(text: string, earlier: Prices = {}): Prices {
  const prices = { ...earlier };
  for (const word of text.trim().replace(/\s+/g, ' ').replace(/ ?= ?/g, '=').split(' ')) {
    const [, name, amount] = /^(?:([^=]+)=)?(\d+|\d*\.\d+)$/.exec(word) ?? [];
    if (!amount)
      throw new UsageError('Give a number, such as 0.023, or a class and a number, such as GLACIER=0.004.');
    if (name) prices.classPrices = { ...prices.classPrices, [name.toUpperCase()]: Number(amount) };
    else prices.price = Number(amount);
  }
  return prices;
}

export const FOLDER_SORTS = ['bytes', 'objects', 'cost', 'growth', 'name'] as const;

/** Programs may pass anything, and these numbers go into SQL or decide what is removed. */
export function requirePositiveIntegers(options: Record<string, number>): void {
  for (const [name, value] of Object.entries(options)) {
    if (!Number.isSafeInteger(value) || value < 1) {
      throw new UsageError(`The option ${name} must be a whole number of 1 or more, not ${value}.`);
    }
  }
}
