import { createInterface } from 'node:readline';
import { pipeline, Readable } from 'node:stream';
import { parse } from 'csv-parse';
import { PermanentError } from '../../errors.js';

const REQUIRED = ['time', 'user', 'action'] as const;
const COLUMNS = [...REQUIRED, 'count', 'detail'] as const;

export type Fields = { [Column in (typeof COLUMNS)[number]]?: unknown };

export interface LogRecord {
  line: number;
  fields: Fields;
}

const DELIMITERS = [',', '\t', ';', '|'];
const MAX_RECORD_LENGTH = 1024 * 1024;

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
  for (const [index, text] of head.split(/\r\n|\r|\n/, 50).entries()) {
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
  const parser = parse({
    delimiter: header.delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    from_line: header.line,
    info: true,
    trim: true,
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: MAX_RECORD_LENGTH,
  });
  let names: string[] | undefined;
  for await (const { record, info } of pipeline(input, parser, () => {})) {
    const cells: string[] = record;
    if (cells.every((cell) => cell === '')) continue;
    if (!names) {
      names = cells.map(columnName);
      const repeated = COLUMNS.find((name) => names?.indexOf(name) !== names?.lastIndexOf(name));
      if (repeated) throw new LineError(info.lines, `Two columns are named ${repeated}. Rename one.`);
    } else if (cells.slice(names.length).some((cell) => cell !== '')) {
      const problem = `${cells.length} fields, but the header has ${names.length}. Quote any that contains the separator.`;
      throw new LineError(info.lines, `There are ${problem}`);
    } else if (!names.every((name, index) => name === columnName(cells[index] ?? ''))) {
      // The header comes again wherever files have been joined.
      const fields: Fields = {};
      for (const name of COLUMNS) fields[name] = cells[names.indexOf(name)] || undefined;
      yield { line: info.lines, fields };
    }
  }
}

function columnName(text: string): string {
  return text.trim().toLowerCase();
}
