// The one reader of logs. It tells the format from the first lines, and hands each row to the caller.
import { messageOf, PermanentError, UsageError } from '../base/errors.js';
import { timeReaderFor } from '../base/times.js';
import { toTimestamp } from '../base/timestamps.js';
import { accessLogReader, findAccessLog } from './access-logs.js';
import { delimitedReader, findHeader, STRAY_QUOTE } from './delimited.js';
import {
  type Column,
  describeMissing,
  LINE_BREAK,
  NO_REQUEST,
  OPEN_QUOTE,
  type RowReader,
} from './format.js';
import { jsonLinesReader } from './json-lines.js';
import type { LogOptions, PassedOver } from './options.js';
import { describeBadText, MAX_ROW_LENGTH, type Piece, readText } from './text.js';

export interface Reading<Entry> {
  /** The first is the time. */
  columns: Column[];
  /** Makes an entry of a row's time and the values of all its columns. Throws if the row is bad. */
  toEntry(time: number, values: unknown[]): Entry;
  passedOver: PassedOver;
}

const LINES_TO_TELL_FORMAT = 50;
const BAD_LINES_NAMED = 10;
const TOO_LONG = 'The row passes 1 MiB. Look for a quote that is never closed, or for missing line breaks.';

/** Gives many entries at a time, since a promise for each would cost as much as reading it. */
export async function* readLog<Entry>(
  bytes: AsyncIterable<Buffer>,
  options: LogOptions,
  { columns, toEntry, passedOver }: Reading<Entry>,
): AsyncGenerator<Entry[]> {
  const { encoding = 'utf-8', skipBad = false } = options;
  const readTime = timeReader(options);
  let line = 1;
  let hasEntries = false;

  /** Adds the text's entries, and returns the start of a row that goes on in the next piece. */
  function readRows(readRow: RowReader, { text, isLast, hasBadBytes }: Piece, entries: Entry[]): string {
    const cursor = { text, start: 0, end: 0 };
    const endOfLine = lineEndFinder(text);
    const hasBadText = hasBadBytes && text.includes('\ufffd');
    while (cursor.start < text.length) {
      const { start } = cursor;
      const lineEnd = endOfLine(start);
      if (lineEnd - start > MAX_ROW_LENGTH) throw new PermanentError(`line ${line}: ${TOO_LONG}`);
      cursor.end = lineEnd;
      try {
        const values = readRow(cursor);
        if (values === OPEN_QUOTE) {
          if (text.length - start > MAX_ROW_LENGTH) throw new PermanentError(TOO_LONG);
          if (isLast) throw new PermanentError(STRAY_QUOTE);
          return text.slice(start);
        }
        if (cursor.end - start > MAX_ROW_LENGTH) throw new PermanentError(TOO_LONG);
        if (values === NO_REQUEST) passedOver.noRequest++;
        else if (values) {
          if (hasBadText && values.join().includes('\ufffd'))
            throw new PermanentError(describeBadText(encoding));
          entries.push(toEntry(readTime(values[0]), values));
        }
      } catch (error) {
        if (!(error instanceof PermanentError)) throw error;
        if (!skipBad) throw new PermanentError(`line ${line}: ${messageOf(error)}`);
        if (passedOver.bad++ < BAD_LINES_NAMED) passedOver.firstBad.push({ line, problem: messageOf(error) });
      }
      line += cursor.end > lineEnd ? text.slice(start, cursor.end).split(LINE_BREAK).length : 1;
      cursor.start = cursor.end + (text[cursor.end] === '\r' && text[cursor.end + 1] === '\n' ? 2 : 1);
    }
    return '';
  }

  let readRow: RowReader | undefined;
  let rest = '';
  for await (const piece of readText(bytes, encoding, !skipBad)) {
    readRow ??= chooseFormat(piece.text, columns);
    const entries: Entry[] = [];
    rest = readRows(readRow, { ...piece, text: rest + piece.text }, entries);
    hasEntries ||= entries.length > 0;
    yield entries;
  }
  const [first] = passedOver.firstBad;
  if (first && !hasEntries)
    throw new PermanentError(`No row can be read. The first is line ${first.line}: ${first.problem}`);
  readRow?.finish?.();
}

function chooseFormat(head: string, columns: Column[]): RowReader {
  // A blank file is JSON Lines with no rows.
  if (/^\s*(\{|$)/.test(head)) return jsonLinesReader(columns);
  const lines = head.split(LINE_BREAK, LINES_TO_TELL_FORMAT);
  // A request such as `/a?fields=id,time,url,size` can look like a header.
  const header = findHeader(
    lines.map((line) => (findAccessLog([line]) ? '' : line)),
    columns,
  );
  if (header?.missing.length === 0) return delimitedReader(header, columns);
  const accessLog = findAccessLog(lines);
  if (accessLog) return accessLogReader(accessLog, columns);
  if (lines.some((line) => line.startsWith('{"'))) return jsonLinesReader(columns);
  if (header) throw new PermanentError(describeMissing(header.missing, header.names));
  throw new PermanentError(
    'line 1: Expected a header that names the columns, a JSON object a line, or the access log of a web server or S3.',
  );
}

/** Finds the next CR or LF, and searches no part of the text twice. */
function lineEndFinder(text: string): (start: number) => number {
  const next = (character: string, start: number): number => {
    const at = text.indexOf(character, start);
    return at < 0 ? text.length : at;
  };
  let [cr, lf] = [-1, -1];
  return (start) => {
    if (cr < start) cr = next('\r', start);
    if (lf < start) lf = next('\n', start);
    return Math.min(cr, lf);
  };
}

function timeReader({ tz = 'UTC', timeFormat }: LogOptions): (value: unknown) => number {
  const readFormatted = timeFormat && timeReaderFor(timeFormat, tz);
  // In a log the next row often has the same.
  let lastValue: unknown;
  let lastTime: number | undefined;
  return (value) => {
    if (value == null) throw new UsageError('The time is missing.');
    if (value !== lastValue) {
      lastValue = value;
      lastTime = readFormatted && typeof value === 'string' ? readFormatted(value) : toTimestamp(value, tz);
    }
    if (lastTime !== undefined) return lastTime;
    const shown = JSON.stringify((typeof value === 'string' ? value : JSON.stringify(value)).slice(0, 40));
    throw new UsageError(
      timeFormat
        ? `The time ${shown} does not match --time-format.`
        : `The time ${shown} is not Unix time or a date that can be read in only one way. Give --time-format, like "dd/MM/yyyy HH:mm".`,
    );
  };
}
