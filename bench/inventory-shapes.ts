// Stores unlike the one that the inventory was tuned on, each at two sizes, to show how time and memory grow.

import { formatCount, printTable } from '../src/cli/common/terminal.js';
import { FIELDS } from '../src/report-format/fields.js';
import { addFilledBucket, createStore, type ShardedStore, sql } from '../test/support/sharded-layout.js';
import {
  BUCKET,
  DEFAULT_COLUMNS,
  flushToDisk,
  startStoreServer,
  timeCopy,
  timeInventory,
} from './inventory-store.js';
import type { Bench } from './support/index.js';

interface Shape {
  /** In the larger of its two stores. */
  objects: number;
  shards: number;
  /** The least speed against the baseline that we aim for, in the larger store. */
  target?: number;
  /** Clauses of ALTER TABLE that turn the ordinary objects into these. */
  alter?: string[];
  /** What is asked of it: Stocktake's flags, and the SELECT that an operator would type. */
  runs: Record<string, { flags: string[]; select: string }>;
}

const ALL_COLUMNS = `SELECT '${BUCKET}', ${FIELDS.slice(1).map(({ column }) => column)} FROM s3db.objects WHERE bucket_id = 1`;
const EVERYTHING = ['--fields', 'all', '--versions', 'all'];
const PARQUET = ['--format', 'parquet'];
const NARROW_PREFIX = 'photos/user-4242/';
const SMALL_BUCKET = { name: 'small', objects: 1000 };

const LONG_KEY = `repeat('документы/写真/', 32) || translate(e_tag || md5(e_tag) || md5(key), '0123456789abcdef', 'абвгдежзиклмнопр')`;

/** A hundred grants, which is as many as S3 allows. No two objects have the same. */
const ACL = `('{"version": "2022-11-10", "status": "AVAILABLE", "grants": [' || ${Array.from(
  { length: 10 },
  (_, index) =>
    `repeat('{"type": "CanonicalUser", "permission": "READ", "canonicalId": "' || md5(key || ${index}) || e_tag || '"},', 10)`,
).join(' || ')} || '{}]}')::jsonb`;

const SHAPES: Shape[] = [
  {
    objects: 500_000,
    shards: 4,
    alter: [`key TYPE text COLLATE "C" USING ${LONG_KEY}`],
    runs: {
      '1,024-byte non-ASCII keys': { flags: [], select: DEFAULT_COLUMNS },
      '  as Parquet': { flags: PARQUET, select: DEFAULT_COLUMNS },
    },
  },
  {
    objects: 50_000,
    shards: 4,
    target: 1.5,
    alter: [`object_access_control_list TYPE jsonb USING ${ACL}`],
    runs: {
      '20 columns, 13 KB ACLs': { flags: EVERYTHING, select: ALL_COLUMNS },
      '  as Parquet': { flags: [...EVERYTHING, ...PARQUET], select: ALL_COLUMNS },
    },
  },
  {
    objects: 1_000_000,
    shards: 1,
    target: 1.5,
    alter: [
      `key TYPE text COLLATE "C" USING 'state.json'`,
      'key_hash TYPE bigint USING 42',
      'version_id TYPE text USING md5(e_tag)',
      "is_latest TYPE boolean USING e_tag = md5('0')",
    ],
    runs: { 'Versions of one key': { flags: EVERYTHING, select: ALL_COLUMNS } },
  },
  {
    objects: 2_000_000,
    shards: 64,
    target: 1.5,
    runs: { '64 shards': { flags: [], select: DEFAULT_COLUMNS } },
  },
  {
    objects: 3_000_000,
    shards: 4,
    runs: {
      'A narrow prefix': {
        flags: ['--prefix', NARROW_PREFIX],
        select: `${DEFAULT_COLUMNS} AND key LIKE '${NARROW_PREFIX}%'`,
      },
      'A small bucket beside them': {
        flags: ['--bucket', SMALL_BUCKET.name],
        select: DEFAULT_COLUMNS.replace('bucket_id = 1', 'bucket_id = 2'),
      },
    },
  },
];

export function run(bench: Bench): Promise<void> {
  return measure(bench, SHAPES, [0.1, 1]);
}

/** Only the shapes that have a target, and only at the size for which it holds. */
export function runTargets(bench: Bench): Promise<void> {
  return measure(
    bench,
    SHAPES.filter(({ target }) => target),
    [1],
  );
}

async function measure(bench: Bench, shapes: Shape[], shares: number[]): Promise<void> {
  const [server, temporal] = await Promise.all([startStoreServer(bench), bench.temporal()]);
  const env = { TEMPORAL_ADDRESS: temporal.address };
  const rows = [];
  for (const [number, shape] of shapes.entries()) {
    const sizes = shares.map((share) => Math.round(shape.objects * bench.scale * share));
    const stores = [];
    for (const objects of sizes)
      stores.push(await build(server.url, `shape${number}_${objects}`, shape, objects));
    // Temporal is slower at its first job.
    if (number === 0)
      await timeInventory(bench, ['--source', stores[0]?.url ?? '', '--bucket', SMALL_BUCKET.name], env);

    for (const [name, { flags, select }] of Object.entries(shape.runs)) {
      for (const [index, store] of stores.entries()) {
        const gzip = await timeCopy(bench, store.shardUrls, select, 'gzip');
        const ours = await timeInventory(bench, ['--source', store.url, '--bucket', BUCKET, ...flags], env);
        rows.push([
          index === 0 ? name : '',
          `${formatCount(ours.objects)} of ${formatCount(sizes[index] as number)}`,
          `${ours.seconds.toFixed(1)} s`,
          `${ours.emulatedSeconds.toFixed(1)} s`,
          `${Math.round(ours.peakBytes / 1e6)} MB`,
          `${gzip.seconds.toFixed(2)} s`,
          `${(gzip.seconds / ours.seconds).toFixed(2)}x`,
          shape.target && shares[index] === 1 ? `${shape.target}x` : '',
          `${(ours.reportBytes / gzip.bytes).toFixed(2)}x`,
        ]);
      }
    }
  }
  printTable(
    ['Shape', 'Objects', 'Stocktake', 'Emulated', 'Memory', 'COPY | gzip', 'Speed', 'Target', 'Size'],
    rows,
  );
}

async function build(server: string, name: string, shape: Shape, objects: number): Promise<ShardedStore> {
  console.error(`Building a store of ${formatCount(objects)} objects on ${shape.shards} shards...`);
  const store = await createStore([server], name, shape.shards);
  await addFilledBucket(store, BUCKET, objects, 1024);
  if (shape.alter) {
    const alter = `ALTER TABLE s3db.objects ${shape.alter.map((clause) => `ALTER ${clause}`)}`;
    await Promise.all(store.shardUrls.map((url) => sql(url, alter)));
  }
  await addFilledBucket(store, SMALL_BUCKET.name, SMALL_BUCKET.objects, 64);
  await flushToDisk(server);
  return store;
}
