// What the reader asks of each format of log.

/** A value that the caller wants of every row. */
export interface Column {
  /** What it is for. The flag `--ROLE-column` chooses another name for it. */
  role: string;
  /** The first of these that the log has is read, in any letter case. */
  names: string[];
  required: boolean;
  /** The log must have the column, but a row may do without it. */
  mayBeEmpty?: boolean;
}

/** A line of `text`, without its line break. The text holds only whole lines. */
export interface Cursor {
  text: string;
  start: number;
  end: number;
}

/** A line that a web server wrote for something that was no HTTP request, as scanners cause. */
export const NO_REQUEST = Symbol('no request');
/** A row with a quote that the text does not close. */
export const OPEN_QUOTE = Symbol('open quote');

/**
 * Gives the columns' values in the row at the cursor, or undefined for a blank line or a header. It moves the cursor's
 * end if the row has several lines, and throws if the row is bad.
 */
export interface RowReader {
  (cursor: Cursor): unknown[] | undefined | typeof NO_REQUEST | typeof OPEN_QUOTE;
  /** Throws for what only the end of the log shows. */
  finish?(): void;
}

export const LINE_BREAK = /\r\n|\r|\n/;

const MAX_NAMES_SHOWN = 60;

export function columnName(text: string): string {
  return text.trim().toLowerCase();
}

/** Where the column is among a log's names, or -1. */
export function positionOf(column: Column, names: string[]): number {
  return column.names.map((name) => names.indexOf(columnName(name))).find((at) => at >= 0) ?? -1;
}

/** The required columns that are not among a log's names. */
export function missingFrom(names: string[], columns: Column[]): Column[] {
  return columns.filter((column) => column.required && positionOf(column, names) < 0);
}

export function describeMissing(missing: Column[], present: string[]): string {
  const wanted = missing.map(({ names }) => JSON.stringify(names[0])).join(' or ');
  const shown = present.slice(0, MAX_NAMES_SHOWN).map((name) => JSON.stringify(name.slice(0, 80)));
  const more = present.length > shown.length ? ` and ${present.length - shown.length} more` : '';
  const flags = missing.map(({ role }) => `--${role}-column`).join(' and ');
  return `There is no column ${wanted}. The columns are ${shown.join(', ')}${more}. Choose with ${flags}.`;
}
