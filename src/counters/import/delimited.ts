import { pipeline } from 'node:stream';
import { CsvError, type Parser, parse } from 'csv-parse';
import { COLUMNS, columnName, LineError, type LogRecord, MAX_RECORD_LENGTH, REQUIRED } from './record.js';

interface Header {
  line: number;
  delimiter: string;
}

interface Row {
  /** The one on which it starts. */
  line: number;
  cells: string[];
  spansLines: boolean;
}

const DELIMITERS = [',', '\t', ';', '|'];
const LINE_BREAK = /\r\n|\r|\n/;
const STRAY_QUOTE =
  'A quote is out of place. Put the whole field in quotes, and double each quote within it.';
const TOO_LONG = 'The row passes 1 MiB. Look for a quote that is never closed, or for missing line breaks.';

/** Exports often have a title above the header. */
export function findHeader(head: string): Header {
  for (const [index, text] of head.split(LINE_BREAK, 50).entries()) {
    for (const delimiter of DELIMITERS) {
      const names = text.replaceAll('"', '').split(delimiter).map(columnName);
      if (REQUIRED.every((name) => names.includes(name))) return { line: index + 1, delimiter };
    }
  }
  throw new LineError(
    1,
    'Expected a header that names the columns time, user and action, or a JSON object a line.',
  );
}

export async function* readDelimited(
  text: AsyncIterable<string>,
  header: Header,
): AsyncGenerator<LogRecord[]> {
  let names: string[] = [];
  let positions: number[] = [];
  for await (const rows of readRows(text, header)) {
    const records: LogRecord[] = [];
    for (const row of rows) {
      const { line, cells } = row;
      if (cells.every((cell) => cell === '')) continue;
      if (names.length === 0) {
        names = cells.map(columnName);
        positions = COLUMNS.map((name) => names.indexOf(name));
        const repeated = COLUMNS.find((name) => names.indexOf(name) !== names.lastIndexOf(name));
        if (repeated) throw new LineError(line, `Two columns are named ${repeated}. Rename one.`);
      } else if (!names.every((name, index) => name === columnName(cells[index] ?? ''))) {
        // The header comes again wherever files have been joined.
        checkShape(row, names.length, header.delimiter);
        const [time, user, action, count, detail] = positions.map(
          (at) => (at >= 0 && cells[at]) || undefined,
        );
        records.push({ line, fields: { time, user, action, count, detail } });
      }
    }
    yield records;
  }
}

async function* readRows(text: AsyncIterable<string>, header: Header): AsyncGenerator<Row[]> {
  const parser = parse({
    delimiter: header.delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    from_line: header.line,
    trim: true,
    relax_quotes: true,
    relax_column_count: true,
  });
  // Counted here, since the parser takes a CRLF within quotes for two lines.
  let line = header.line;
  function rowOf(cells: string[]): Row {
    if (cells.reduce((length, cell) => length + cell.length, cells.length - 1) > MAX_RECORD_LENGTH)
      throw new LineError(line, TOO_LONG);
    const spansLines = cells.some((cell) => cell.includes('\n') || cell.includes('\r'));
    const row = { line, cells, spansLines };
    line += spansLines ? cells.join().split(LINE_BREAK).length : 1;
    return row;
  }
  function parsedRows(): Row[] {
    const rows: Row[] = [];
    for (let cells = parser.read(); cells !== null; cells = parser.read()) rows.push(rowOf(cells));
    return rows;
  }

  try {
    for await (const cells of pipeline(whileRowsEnd(text, parser), parser, () => {}))
      yield [rowOf(cells), ...parsedRows()];
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    yield parsedRows();
    throw new LineError(line, error.code === 'CSV_MAX_RECORD_SIZE' ? TOO_LONG : STRAY_QUOTE);
  }
}

/**
 * Stops feeding the parser a row that does not end. Its own limit would count neither separators nor padding.
 * It lags some chunks behind the text, so this allows twice the limit and leaves the exact test to whole rows.
 */
async function* whileRowsEnd(text: AsyncIterable<string>, { info }: Parser): AsyncGenerator<string> {
  let rows = 0;
  let length = 0;
  for await (const chunk of text) {
    if (info.records > rows) [rows, length] = [info.records, 0];
    if (length > 2 * MAX_RECORD_LENGTH) throw new CsvError('CSV_MAX_RECORD_SIZE', TOO_LONG);
    length += chunk.length;
    yield chunk;
  }
}

/** A missing or extra field would shift the rest, and a stray quote would swallow the rows up to the next. */
function checkShape({ line, cells, spansLines }: Row, columns: number, delimiter: string): void {
  if (cells.length < columns || cells.slice(columns).some((cell) => cell !== '')) {
    const advice =
      cells.length < columns ? 'Keep the separator of an empty one' : 'Quote any that contains the separator';
    throw new LineError(line, `There are ${cells.length} fields, but the header has ${columns}. ${advice}.`);
  }
  if (!spansLines) return;
  const lines = cells.join(delimiter).split(LINE_BREAK).filter(Boolean);
  const isWholeRow = (text: string): boolean => text.split(delimiter).length >= columns && /\d{4}/.test(text);
  if (lines.length > 1 && lines.every(isWholeRow)) throw new LineError(line, STRAY_QUOTE);
}
