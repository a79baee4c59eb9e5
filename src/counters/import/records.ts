import { createInterface } from 'node:readline';
import { pipeline, Readable } from 'node:stream';
import { CsvError, parse } from 'csv-parse';
import { PermanentError } from '../../errors.js';

const REQUIRED = ['time', 'user', 'action'] as const;
const COLUMNS = [...REQUIRED, 'count', 'detail'] as const;

export type Fields = { [Column in (typeof COLUMNS)[number]]?: unknown };

export interface LogRecord {
  line: number;
  fields: Fields;
}

const DELIMITERS = [',', '\t', ';', '|'];
const LINE_BREAK = /\r\n|\r|\n/;
const MAX_RECORD_LENGTH = 1024 * 1024;
const STRAY_QUOTE =
  'A quote is out of place. Put the whole field in quotes, and double each quote within it.';

export class LineError extends PermanentError {
  constructor(line: number, problem: string) {
    super(`line ${line}: ${problem}`);
  }
}

/** The rows of JSON Lines, or of CSV or TSV under a header. The first chunk of the text tells which. */
export async function* readRecords(text: AsyncGenerator<string>): AsyncGenerator<LogRecord> {
  const { value: head = '' } = await text.next();
  if (head.trim() === '') return;
  const whole = Readable.from(
    (async function* () {
      yield head;
      yield* text;
    })(),
  );
  yield* head.trimStart().startsWith('{') ? readJsonLines(whole) : readDelimited(whole, findHeader(head));
}

async function* readJsonLines(input: Readable): AsyncGenerator<LogRecord> {
  let line = 0;
  for await (const text of createInterface({ input, crlfDelay: Infinity })) {
    line++;
    if (text.trim() === '') continue;
    let members: [string, unknown][];
    try {
      members = Object.entries(JSON.parse(text));
    } catch {
      throw new LineError(line, 'This is not JSON. JSON Lines has one whole object on each line.');
    }
    yield { line, fields: Object.fromEntries(members.map(([name, value]) => [columnName(name), value])) };
  }
}

interface Header {
  line: number;
  delimiter: string;
}

/** Exports often have a title above the header. */
function findHeader(head: string): Header {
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

async function* readDelimited(input: Readable, header: Header): AsyncGenerator<LogRecord> {
  let names: string[] | undefined;
  for await (const { line, cells } of readRows(input, header)) {
    if (cells.every((cell) => cell === '')) continue;
    if (!names) {
      names = cells.map(columnName);
      const repeated = COLUMNS.find((name) => names?.indexOf(name) !== names?.lastIndexOf(name));
      if (repeated) throw new LineError(line, `Two columns are named ${repeated}. Rename one.`);
    } else if (!names.every((name, index) => name === columnName(cells[index] ?? ''))) {
      // The header comes again wherever files have been joined.
      checkShape(line, cells, names.length, header.delimiter);
      const fields: Fields = {};
      for (const name of COLUMNS) fields[name] = cells[names.indexOf(name)] || undefined;
      yield { line, fields };
    }
  }
}

/** Each row comes with the line on which it starts. */
async function* readRows(input: Readable, header: Header): AsyncGenerator<{ line: number; cells: string[] }> {
  const starts: number[] = [];
  let line = header.line;
  const parser = parse({
    delimiter: header.delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    from_line: header.line,
    trim: true,
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: MAX_RECORD_LENGTH,
    // Counted here, since the parser reads ahead, and takes a CRLF within quotes for two lines.
    on_record: (cells) => {
      starts.push(line);
      line += cells.join().split(LINE_BREAK).length;
      return cells;
    },
  });
  try {
    for await (const cells of pipeline(input, parser, () => {}))
      yield { line: starts.shift() as number, cells };
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new LineError(
      line,
      error.code === 'CSV_MAX_RECORD_SIZE' ? `The row passes 1 MiB. ${STRAY_QUOTE}` : STRAY_QUOTE,
    );
  }
}

/** A missing or extra field would shift the rest, and a stray quote would swallow the rows up to the next. */
function checkShape(line: number, cells: string[], columns: number, delimiter: string): void {
  if (cells.length < columns || cells.slice(columns).some((cell) => cell !== '')) {
    const advice =
      cells.length < columns ? 'Keep the separator of an empty one' : 'Quote any that contains the separator';
    throw new LineError(line, `There are ${cells.length} fields, but the header has ${columns}. ${advice}.`);
  }
  const lines = cells.join(delimiter).split(LINE_BREAK).filter(Boolean);
  const isWholeRow = (text: string): boolean => text.split(delimiter).length >= columns && /\d{4}/.test(text);
  if (lines.length > 1 && lines.every(isWholeRow)) throw new LineError(line, STRAY_QUOTE);
}

function columnName(text: string): string {
  return text.trim().toLowerCase();
}
