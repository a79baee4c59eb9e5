import { createRequire } from 'node:module';

/** A process that runs SQL in DuckDB with its default settings, and prints the rows as JSON. */
export function duckdbCommand(sql: string): string[] {
  const script = `
    require(process.argv[1]).DuckDBInstance.create()
      .then((instance) => instance.connect())
      .then((connection) => connection.runAndReadAll(process.argv[2]))
      .then((result) => console.log(JSON.stringify(result.getRowsJson())))`;
  return [process.execPath, '-e', script, createRequire(import.meta.url).resolve('@duckdb/node-api'), sql];
}
