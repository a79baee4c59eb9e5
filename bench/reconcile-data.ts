// The two sides of the reconcile benchmarks: the same made-up files as a bucket's keys and as a table's rows.
import { hash } from 'node:crypto';
import type { Keys } from '../test/support/key-shapes.js';

/** The stand-in gives object N the MD5 of N modulo this as its ETag, and makes its size of that. */
const CONTENTS = 8192;
const ENDINGS = Array.from({ length: CONTENTS }, (_, index) => hash('md5', String(index)).slice(8));
/** A prime, so that multiplying by it shuffles the rows. */
const SHUFFLE = 2_654_435_761;

function keys(count: number, renameEvery = Infinity): Keys {
  const step = Math.floor(2 ** 32 / count);
  const extension = (index: number): string => ((index + 1) % renameEvery === 0 ? 'png' : 'jpg');
  return {
    length: count,
    at: (index) =>
      `${(index * step).toString(16).padStart(8, '0')}${ENDINGS[index % CONTENTS]}.${extension(index)}`,
  };
}

/** Each key that `bad copy` spells differently is one orphan and one missing object, so 0.1% are at fault. */
export const RECONCILE_SHAPES = {
  uploads: (count: number) => keys(count),
  'bad copy': (count: number) => keys(count, 2000),
};

/** Makes a table with a row for one object in `every`, in no order. With every one, 0.1% are at fault. */
export function createTable(name: string, count: number, every = 1): string {
  return `
    CREATE UNLOGGED TABLE ${name} AS
    WITH contents AS MATERIALIZED (
      SELECT c, md5(c::text) AS digest, ('x' || left(md5(c::text), 6))::bit(24)::int AS size FROM generate_series(0::int8, ${CONTENTS - 1}) c
    )
    SELECT n AS id, (lpad(to_hex(n * ${Math.floor(2 ** 32 / count)}), 8, '0') || substr(digest, 9)
        || CASE WHEN n % 2500 = 1 THEN '.png' ELSE '.jpg' END) COLLATE "C" AS key,
      size + (n % 5000 = 3)::int AS size, digest AS e_tag, timestamptz '2024-01-01Z' + n * interval '1 second' AS last_modified_date
    FROM (SELECT generate_series(0::int8, ${count - 1}) * ${SHUFFLE} % ${count} AS n OFFSET 0) AS shuffled
    JOIN contents ON c = n % ${CONTENTS} WHERE n % ${every} = 0`;
}

export function faultsOf(count: number): Record<'orphans' | 'missing' | 'mismatched', number> {
  const renamed = Math.ceil((count - 1) / 2500);
  return { orphans: renamed, missing: renamed, mismatched: Math.ceil((count - 3) / 5000) };
}
