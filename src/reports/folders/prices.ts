import { quotedString } from '@duckdb/node-api';
import { UsageError } from '../../base/errors.js';
import { DEFAULT_PRICE, type Prices } from '../options.js';

export type { Prices };

const MAX_PRICE = 1e6;

export const GIB = 2 ** 30;

export function checkPrices({ price = DEFAULT_PRICE, classPrices = {} }: Prices): void {
  for (const amount of [price, ...Object.values(classPrices)]) {
    if (typeof amount !== 'number' || !(amount >= 0 && amount <= MAX_PRICE))
      throw new UsageError(`A price must be a number from 0 to ${MAX_PRICE}, not ${amount}.`);
  }
}

/**
 * SQL that adds up the cost of `gibMonths`, by the column `storage_class`. It adds decimals, since a sum of
 * floating-point numbers would depend on the order of the rows.
 */
export function costOf(gibMonths: string, { price = DEFAULT_PRICE, classPrices = {} }: Prices): string {
  const cases = Object.entries(classPrices).map(
    ([name, amount]) => `WHEN upper(storage_class) = upper(${quotedString(name)}) THEN '${amount}'::DOUBLE`,
  );
  return `coalesce(sum(((${gibMonths}) * CASE ${cases.join(' ')} WHEN true THEN '${price}'::DOUBLE END)::DECIMAL(38, 22)), 0)::DOUBLE`;
}

/** SQL for the members of `PricedTotals`. */
export function pricedSums(hasSizes: boolean, prices: Prices): string {
  const [bytes, cost] = hasSizes
    ? ['coalesce(sum(bytes), 0)', costOf(`bytes / ${GIB}`, prices)]
    : ['NULL', 'NULL'];
  return `coalesce(sum(objects), 0) AS objects, ${bytes} AS bytes, ${cost} AS "monthlyCost"`;
}
