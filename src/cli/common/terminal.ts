import { toCsv } from '../../base/csv.js';
import { withoutSecrets } from '../../base/errors.js';

/** Spells out control characters, so that users' text cannot steer the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n');
}

export function formatCount(count: number | bigint): string {
  return count.toLocaleString('en-US');
}

export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** An ISO 8601 time, to the second. */
export function formatTime(time: string | undefined): string | undefined {
  return time?.replace(/\.\d+Z$/, 'Z');
}

export function printJson(value: unknown): void {
  // JSON leaves some control characters as they are; spelled out, they mean the same.
  console.log(printableLines(JSON.stringify(value, null, 2)));
}

/** Prints an error or a notice. Those quote arguments, so the secrets in any argument are masked. */
export function printError(text: string): void {
  const masked = process.argv
    .flatMap(secretsIn)
    .reduce((rest, [secret, mask]) => rest.replaceAll(secret, () => mask), text);
  console.error(printableLines(withoutSecrets(masked)));
}

/** Unlike a message, an argument shows where a password ends, even if it has spaces or its URL is mistyped. */
function secretsIn(argument: string): [secret: string, mask: string][] {
  const password = /:(?!\/\/).+@/s.exec(argument);
  const parameter = /((?:password|secret|token)\w{0,20} ?= ?).+/is.exec(argument);
  const found: [string | undefined, string][] = [
    [password?.[0], ':***@'],
    [parameter?.[0], `${parameter?.[1]}***`],
  ];
  return found.flatMap(([secret, mask]) => (secret ? [[secret, mask]] : []));
}

export type TableValue = string | number | bigint | { right: string } | null | undefined;

/** A number that is already formatted, such as a size. */
export function right(text: string): TableValue {
  return { right: text };
}

/** Prints aligned columns under a header. Numbers go to the right. */
export function printTable(header: string[], rows: TableValue[][]): void {
  const isText = (cell: TableValue): cell is string | null | undefined => typeof (cell ?? '') === 'string';
  const textOf = (cell: TableValue): string => {
    if (isText(cell)) return printable(cell ?? '');
    return typeof cell === 'object' ? cell.right : formatCount(cell);
  };
  const lines = [header, ...rows].map((row) => row.map(textOf));
  const pads = header.map((_, column) => {
    const width = lines.reduce((widest, line) => Math.max(widest, line[column]?.length ?? 0), 0);
    const numeric = rows.some((row) => !isText(row[column]));
    return (text = '') => (numeric ? text.padStart(width) : text.padEnd(width));
  });
  const align = (line: string[]): string => pads.map((pad, column) => pad(line[column])).join('  ');
  console.log(lines.map((line) => align(line).trimEnd()).join('\n'));
}

/** Without a header, it goes on with an earlier call's rows. */
export async function printCsv(header: string[] | undefined, rows: unknown[][]): Promise<void> {
  const csv = await toCsv(header ? [header, ...rows] : rows);
  process.stdout.write(process.stdout.isTTY ? printableLines(csv) : csv);
}

export interface OutputOptions {
  json?: boolean;
  csv?: boolean;
}

/** Prints rows as CSV or a table. `ifEmpty` stands in for an empty table. */
export async function printRows(
  header: string[],
  rows: TableValue[][],
  { csv }: OutputOptions,
  ifEmpty?: string,
): Promise<void> {
  if (csv) await printCsv(header, rows);
  else if (rows.length > 0) printTable(header, rows);
  else if (ifEmpty) console.error(ifEmpty);
}

/** Prints records whole as JSON, or else their `columns` as rows. */
export async function printRecords<Column extends string>(
  records: Partial<Record<Column, TableValue>>[],
  columns: readonly Column[],
  { json, csv }: OutputOptions,
  ifEmpty?: string,
): Promise<void> {
  const rows = records.map((record) => columns.map((column) => record[column]));
  if (json) printJson(records);
  else await printRows([...columns], rows, { csv }, ifEmpty);
}
