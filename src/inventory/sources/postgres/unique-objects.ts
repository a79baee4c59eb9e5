import type pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import type { Field } from '../../../report-format/fields.js';
import type { Region } from '../../job/regions.js';
import type { ReadRequest } from '../../job/source.js';
import { repeatFinder } from '../../rows/repeats.js';
import { copyRows } from './copy-out.js';
import type { ObjectQuery } from './objects.js';

/**
 * Writes the rows of a SELECT, and returns whether each was another object. It is enough to ask that of each group,
 * since equal keys lie in the same key range and chunk.
 */
export async function copyUnique(client: pg.Client, select: string, request: ReadRequest): Promise<boolean> {
  // In a reconciliation, several rows may name one object.
  const repeats = request.job.part ? undefined : repeatFinder(identityOf(request).length);
  try {
    for await (const rows of copyRows(client, select, repeats?.add ?? (() => {}), request.batchBytes)) {
      await repeats?.spill();
      await request.write(rows);
    }
    return !(await repeats?.suspectsRepeat());
  } finally {
    await repeats?.close();
  }
}

/** Has the database name an object that the region holds twice. */
export async function repeatError(
  client: pg.Client,
  query: ObjectQuery,
  region: Region,
  request: ReadRequest,
): Promise<Error> {
  const [key, version = 'NULL'] = identityOf(request).map((field) => query.values([field]));
  const { rows } = await client.query<{ key: string; version: string; count: string }>(`
    SELECT left(key, 1024) AS key, version, count(*) FROM (
      SELECT ${key} COLLATE "C" AS key, coalesce(${version}, '') COLLATE "C" AS version ${query.from(region)}
    ) AS objects GROUP BY objects.key, version HAVING count(*) > 1 LIMIT 1`);
  const [row] = rows;
  if (!row)
    return new Error('The source seemed to give an object twice, but did not when it was asked again.');
  const object = `${JSON.stringify(row.key)}${row.version && ` with the version ${JSON.stringify(row.version)}`}`;
  return new PermanentError(
    `The source gives the key ${object} ${row.count} times, and a report lists each object once. ` +
      "Remove the extra rows, or choose one in the source's SELECT with DISTINCT ON.",
  );
}

/** The fields that say which object a row is. They come first in it. */
function identityOf({ fields, job }: ReadRequest): Field[] {
  return fields.filter(({ name }) => name === 'Key' || (name === 'VersionId' && job.versions === 'all'));
}
