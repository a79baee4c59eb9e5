import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';

const database = await DuckDBInstance.create(':memory:', { threads: '1' });

/** The rows of a query on Parquet files, which it calls `files`. DuckDB shares no code with the writer of reports. */
export async function queryParquet(files: Buffer[], query: string) {
  const folder = await mkdtemp(join(tmpdir(), 'stocktake-parquet-'));
  const connection = await database.connect();
  try {
    await Promise.all(files.map((bytes, index) => writeFile(join(folder, `${index}.parquet`), bytes)));
    const result = await connection.runAndReadAll(`WITH files AS (FROM '${folder}/*.parquet') ${query}`);
    return result.getRowsJson() as string[][];
  } finally {
    connection.closeSync();
    await rm(folder, { recursive: true });
  }
}
