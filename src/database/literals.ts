// Large values go in a statement's text. PostgreSQL times a client out until it has read a whole message, but not
// between the messages of COPY or of a statement with parameters, where a frozen process could stay for ever.

export function textSql(text: string): string {
  return `${quote(text)}::text`;
}

export function textsSql(texts: (string | undefined)[]): string {
  return `${arraySql(texts)}::text[]`;
}

/** An array without a type, which takes the one that its place in the statement calls for. */
export function arraySql(texts: (string | undefined)[]): string {
  const items = texts.map((text) => (text === undefined ? 'NULL' : `"${text.replace(/["\\]/g, '\\$&')}"`));
  return quote(`{${items}}`);
}

export function numbersSql(numbers: number[], type: 'int' | 'bigint'): string {
  return `'{${numbers}}'::${type}[]`;
}

/** Of epoch milliseconds, as is `timesSql`. */
export function timeSql(time: number): string {
  return `'${new Date(time).toISOString()}'::timestamptz`;
}

export function timesSql(times: number[]): string {
  return `'{${times.map((time) => new Date(time).toISOString())}}'::timestamptz[]`;
}

/** pg's escapeLiteral adds a character at a time, which takes 30 times the memory of a large text. */
function quote(text: string): string {
  return `E'${text.replace(/['\\]/g, '$&$&')}'`;
}
