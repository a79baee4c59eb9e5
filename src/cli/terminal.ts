/** Spells out control characters, so that users' text cannot steer the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function formatCount(count: number | bigint): string {
  return count.toLocaleString('en-US');
}

export function printJson(value: unknown): void {
  // JSON leaves some control characters as they are; spelled out, they mean the same.
  console.log(JSON.stringify(value, null, 2).split('\n').map(printable).join('\n'));
}

export type Cell = string | number | bigint | null | undefined;

/** Prints aligned columns under a header. Numbers go to the right. */
export function printTable(header: string[], rows: Cell[][]): void {
  const isNumber = (cell: Cell): cell is number | bigint => ['number', 'bigint'].includes(typeof cell);
  const lines = [header, ...rows].map((row) =>
    row.map((cell) => (isNumber(cell) ? formatCount(cell) : printable(cell ?? ''))),
  );
  const pads = header.map((_, column) => {
    const width = lines.reduce((widest, line) => Math.max(widest, line[column]?.length ?? 0), 0);
    const numeric = rows.some((row) => isNumber(row[column]));
    return (text = '') => (numeric ? text.padStart(width) : text.padEnd(width));
  });
  const align = (line: string[]): string => pads.map((pad, column) => pad(line[column])).join('  ');
  console.log(lines.map((line) => align(line).trimEnd()).join('\n'));
}
