// CSV and TSV. The rows are split here because an import spends most of its time on them, and csv-parse is several
// times slower. A test holds the two to the same results.
import { PermanentError } from '../base/errors.js';
import {
  type Column,
  type Cursor,
  columnName,
  LINE_BREAK,
  missingFrom,
  OPEN_QUOTE,
  positionOf,
  type RowReader,
} from './format.js';

export interface Header {
  /** The lines down to the header, itself included. Exports often have a title above it. */
  lines: number;
  delimiter: string;
  /** As the file spells them. */
  names: string[];
  missing: Column[];
}

export const STRAY_QUOTE =
  'A quote is out of place. Put the whole field in quotes, and double each quote within it.';

const DELIMITERS = [',', '\t', ';', '|'];

/** The first line that names all the required columns, or else the one that looks most like a header. */
export function findHeader(lines: string[], columns: Column[]): Header | undefined {
  let best: Header | undefined;
  for (const [index, text] of lines.entries()) {
    for (const delimiter of DELIMITERS.filter((delimiter) => text.includes(delimiter))) {
      const cells = splitQuoted(text, 0, delimiter)?.cells ?? [];
      const missing = missingFrom(cells.map(columnName), columns);
      const header = { lines: index + 1, delimiter, names: cells, missing };
      if (missing.length === 0) return header;
      if (likelihood(header) > (best ? likelihood(best) : 1)) best = header;
    }
  }
  return best;
}

/** Names are words, where rows also have times and numbers. */
function likelihood({ names }: Header): number {
  return names.filter((name) => /^\P{N}*\p{L}/u.test(name)).length;
}

export function delimitedReader(header: Header, columns: Column[]): RowReader {
  const { delimiter } = header;
  const names = header.names.map(columnName);
  const positions = columns.map((column) => positionOf(column, names));
  const repeated = positions.find((at) => at >= 0 && names.lastIndexOf(names[at] as string) !== at);
  if (repeated !== undefined)
    throw new PermanentError(`line ${header.lines}: Two columns are named ${names[repeated]}. Rename one.`);
  const timeAt = positions[0] as number;
  let linesAbove = header.lines;

  /** The header comes again wherever files have been joined. */
  const isHeader = (cells: string[]): boolean =>
    cells[timeAt]?.length === names[timeAt]?.length &&
    names.every((name, at) => name === columnName(cells[at] ?? ''));

  return (cursor: Cursor) => {
    if (linesAbove > 0) return void linesAbove--;
    const line = cursor.text.slice(cursor.start, cursor.end);
    const row = line.includes('"')
      ? splitQuoted(cursor.text, cursor.start, delimiter)
      : { cells: splitPlain(line, delimiter), end: cursor.end, isSound: true };
    if (!row) return OPEN_QUOTE;
    const { cells, end } = row;
    if (!row.isSound) throw new PermanentError(STRAY_QUOTE);
    if ((!cells[timeAt] && cells.every((cell) => cell === '')) || isHeader(cells)) return undefined;
    if (cells.length !== names.length) checkWidth(cells, names.length);
    if (end > cursor.end && swallowsRows(cells, names.length, delimiter))
      throw new PermanentError(STRAY_QUOTE);
    cursor.end = end;
    return positions.map((at) => (at >= 0 && cells[at]) || undefined);
  };
}

/** Twice as fast as `split`. */
function splitPlain(line: string, delimiter: string): string[] {
  const cells: string[] = [];
  let start = 0;
  for (let end = line.indexOf(delimiter); end >= 0; end = line.indexOf(delimiter, start)) {
    cells.push(line.slice(start, end).trim());
    start = end + 1;
  }
  cells.push(line.slice(start).trim());
  return cells;
}

/** The row that begins at `start`, or undefined if a quote stays open. Quotes within a field are kept, as in `27" screen`. */
function splitQuoted(
  text: string,
  start: number,
  delimiter: string,
): { cells: string[]; end: number; isSound: boolean } | undefined {
  const cells: string[] = [];
  let isSound = true;
  for (let at = start; ; ) {
    let end = endOfField(text, at, delimiter);
    let cell = text.slice(at, end).trim();
    if (cell.startsWith('"')) {
      const open = text.indexOf('"', at);
      let close = text.indexOf('"', open + 1);
      while (close >= 0 && text[close + 1] === '"') close = text.indexOf('"', close + 2);
      if (close < 0) return undefined;
      end = endOfField(text, close + 1, delimiter);
      cell = text.slice(open + 1, close);
      if (cell.includes('"')) cell = cell.replaceAll('""', '"');
      const after = text.slice(close + 1, end).trimEnd();
      if (after) {
        isSound &&= !/^\s/.test(after) && !LINE_BREAK.test(cell);
        cell = `"${cell}"${after}`;
      }
    }
    cells.push(cell);
    if (text[end] !== delimiter) return { cells, end, isSound };
    at = end + 1;
  }
}

function endOfField(text: string, start: number, delimiter: string): number {
  const code = delimiter.charCodeAt(0);
  let end = start;
  for (; end < text.length; end++) {
    const next = text.charCodeAt(end);
    if (next === code || next === 10 || next === 13) break;
  }
  return end;
}

/** A missing or extra field would shift the rest. */
function checkWidth(cells: string[], width: number): void {
  if (cells.length > width && cells.slice(width).every((cell) => cell === '')) return;
  const advice =
    cells.length < width ? 'Keep the separator of an empty one' : 'Quote any that contains the separator';
  throw new PermanentError(`There are ${cells.length} fields, but the header has ${width}. ${advice}.`);
}

/** A stray quote takes in the rows up to the next one. */
function swallowsRows(cells: string[], width: number, delimiter: string): boolean {
  const lines = cells.join(delimiter).split(LINE_BREAK).filter(Boolean);
  return (
    lines.length > 1 && lines.every((line) => line.split(delimiter).length >= width && /\d{4}/.test(line))
  );
}
