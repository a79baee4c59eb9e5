const HIGH_CODE_UNIT = /[\ud800-\uffff]/;

/** S3's order, by UTF-8 bytes. JavaScript's own differs only where a surrogate meets U+E000 or above. */
export function compareKeys(a: string, b: string): number {
  if (HIGH_CODE_UNIT.test(a) && HIGH_CODE_UNIT.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  if (a < b) return -1;
  return a === b ? 0 : 1;
}
