import { COLUMNS, columnName, type Fields, LineError, type LogRecord, MAX_RECORD_LENGTH } from './record.js';

/** A CR at the end of a chunk may be half of a CRLF. */
const LINE_BREAK = /\r\n|\n|\r(?!$)/;

export async function* readJsonLines(text: AsyncIterable<string>): AsyncGenerator<LogRecord[]> {
  let line = 0;
  let rest = '';
  const read = (lines: string[]): LogRecord[] =>
    lines.flatMap((json) => {
      checkLength(++line, json);
      return json.trim() === '' ? [] : { line, fields: fieldsOf(line, json) };
    });
  for await (const chunk of text) {
    const lines = (rest + chunk).split(LINE_BREAK);
    rest = lines.pop() as string;
    yield read(lines);
    checkLength(line + 1, rest);
  }
  yield read([rest]);
}

function checkLength(line: number, json: string): void {
  if (json.length > MAX_RECORD_LENGTH)
    throw new LineError(line, 'The row passes 1 MiB. JSON Lines has one object on each line.');
}

function fieldsOf(line: number, json: string): Fields {
  const fields: Fields = {};
  try {
    for (const [member, value] of Object.entries(JSON.parse(json))) {
      const name = columnName(member) as keyof Fields;
      if (COLUMNS.includes(name)) fields[name] = value;
    }
  } catch {
    throw new LineError(line, 'This is not JSON. JSON Lines has one whole object on each line.');
  }
  return fields;
}
