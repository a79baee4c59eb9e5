import { InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../../base/errors.js';
import type { Prices } from '../../client/reports.js';
import { DEFAULT_PRICE, parsePrices } from '../../reports/options.js';
import { printError } from '../common/terminal.js';

export interface PriceFlags {
  price?: Prices;
}

export function priceOption(): Option {
  return new Option(
    '--price <[class=]amount>',
    `what a GiB costs for a month, in one storage class or in all others; may be repeated (default: ${DEFAULT_PRICE})`,
  ).argParser(addPrice);
}

function addPrice(text: string, earlier: Prices = {}): Prices {
  try {
    return parsePrices(text, earlier);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

export function describePrices({ price = DEFAULT_PRICE, classPrices = {} }: Prices = {}): string {
  const named = Object.entries(classPrices).map(([name, amount]) => `${amount} in ${name}`);
  return `${price} a GiB${named.length > 0 ? `, but ${named.join(', ')}` : ''} (see --price)`;
}

/** A mistyped class would leave the real one at the default price. */
export function warnOfUnusedPrices({ classPrices = {} }: Prices = {}, classes: (string | null)[]): void {
  const present = classes.flatMap((name) => name?.toUpperCase() ?? []);
  const unused = Object.keys(classPrices).filter((name) => !present.includes(name));
  const unpriced = present.filter((name) => !(name in classPrices));
  if (unused.length > 0 && unpriced.length > 0)
    printError(
      `Nothing is stored in ${unused.join(', ')}. These classes had no price of their own: ${unpriced.join(', ')}.`,
    );
}

/** In cents, but a cost that is not nothing does not look it. */
export function formatCost(cost: number | null): string {
  if (cost === null) return '';
  if (cost > 0 && cost < 0.005) return '<0.01';
  return cost.toFixed(2);
}
