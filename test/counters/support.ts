import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { emptyCounts, encodeBodies } from '../../src/counters/batch.js';
import { findRing, openCounters } from '../../src/counters/database/counters.js';
import { checkEvent } from '../../src/counters/event.js';
import { packParcel } from '../../src/counters/parcel.js';
import { writeToSlice } from '../../src/counters/ring/ring.js';
import { sliceOf } from '../../src/counters/slices.js';
import { transact } from '../../src/database/pool.js';
import { startProcess } from '../../src/local/process.js';
import { MAIN } from '../support/command.js';
import { isolatedEnv } from '../support/environment.js';
import { createDatabase, createNamespace, memcachedAddress, PROJECT, tempDir } from '../support/index.js';

export const NASA_LOG = join(PROJECT, '../shared/data/nasa-1995-08-01.tsv');
export const NASA_ABSENT = !existsSync(NASA_LOG);
export const NASA_TOTALS = { count: 30_969, users: 2365, actions: 2088, rows: 28_969 };
export const NASA_TOP = { action: '/images/NASA-logosmall.gif', count: 2140 };

export function readNasaLog() {
  return readFileSync(NASA_LOG, 'utf8')
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split('\t'));
}

/** The variables that lead to a new namespace, a new reporting database and the shared memcached. */
export async function createCountersEnv() {
  const [namespace, databaseUrl] = await Promise.all([createNamespace(), createDatabase()]);
  return { ...namespace, STOCKTAKE_DATABASE_URL: databaseUrl, STOCKTAKE_MEMCACHED: memcachedAddress() };
}

/** A new reporting database with no ring, for this test only. */
export async function createCounters(finished = onTestFinished) {
  const databaseUrl = await createDatabase();
  const counters = await openCounters({ databaseUrl, sliceSeconds: 600 });
  finished(() => counters.pool.end());
  return { ...counters, env: { STOCKTAKE_DATABASE_URL: databaseUrl } };
}

export type TestEvent = { user: string; action: string; time?: number; count?: number; detail?: string };

export function batchOf(events: TestEvent[], producer: string = crypto.randomUUID(), sequence = 0) {
  const counts = emptyCounts();
  for (const event of events) counts.events.push(checkEvent(event.user, event.action, event, Date.now()));
  const [{ body }] = encodeBodies(counts, Infinity);
  return { producer, sequence, body };
}

export async function putInRing(counters, ...parcels) {
  counters.servers = [memcachedAddress()];
  const ring = await transact(counters.pool, 'read', (transaction) => findRing(counters, transaction));
  await writeToSlice(ring, sliceOf(Date.now(), 600), await Promise.all(parcels.map(packParcel)));
  return ring;
}

export function writeTempFile(name: string, content: string | Buffer) {
  const path = join(tempDir(), name);
  writeFileSync(path, content);
  return path;
}

export function startWorker(env: Record<string, string>, flags = ['--role', 'counters']) {
  return startProcess({
    name: 'The worker',
    command: [process.execPath, MAIN, 'worker', ...flags],
    env: { ...isolatedEnv(), ...env },
    cwd: tempDir(),
    isReady: (output) => output.includes('The worker is ready'),
  });
}
