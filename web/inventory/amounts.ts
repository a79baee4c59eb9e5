// A report without sizes is measured in objects.
import type { Totals } from '../../src/server/routes/report-schemas.js';
import { countOf, formatBytes, formatChange } from '../format.js';
import type { Ranked } from '../parts/ranking.js';

const formatObjects = (objects: number): string => countOf(objects, 'object');

export function amountOf({ objects, bytes }: Totals): Pick<Ranked, 'amount' | 'text'> {
  return { amount: bytes ?? objects, text: bytes === null ? formatObjects(objects) : formatBytes(bytes) };
}

/** `base` is the earlier amount, in the measure that both totals have. */
export function changeOf(now: Totals, earlier: Totals): { amount: number; base: number; text: string } {
  const [to, base, format] =
    now.bytes === null || earlier.bytes === null
      ? [now.objects, earlier.objects, formatObjects]
      : [now.bytes, earlier.bytes, formatBytes];
  return { amount: to - base, base, text: formatChange(to - base, format) };
}
