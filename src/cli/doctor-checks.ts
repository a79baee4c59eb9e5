import { randomUUID } from 'node:crypto';
import { messageOf } from '../base/errors.js';
import { parseServers, withMemcached } from '../counters/ring/memcached.js';
import { createPool, transact } from '../database/pool.js';
import { buildJob } from '../inventory/job/build.js';
import { chooseSource } from '../inventory/sources/choose.js';
import { openSource } from '../inventory/sources/open.js';
import { checkWritable } from '../inventory/steps/check.js';
import { sampleLines } from '../inventory/steps/sample.js';
import { loadSettings, type Settings, stagingLocation } from '../settings/settings.js';
import { openStorage } from '../storage/open.js';
import { loadTemporalConfig } from '../temporal/config.js';
import { connectTemporal } from '../temporal/connect.js';
import { chooseBuckets } from '../workers/one-shot/inventory-jobs.js';
import type { DoctorFlags } from './doctor.js';

export interface Finding {
  name: string;
  status: 'ok' | 'advice' | 'failed' | 'unset';
  message: string;
  advice?: string[];
  /** The names of a source's fields, and then a few rows as a report would have them. */
  rows?: string[];
}

type Outcome = Pick<Finding, 'message' | 'advice' | 'rows'>;

const SAMPLE_ROWS = 3;

/** Checks each configured service and source, and changes none of them. */
export function runChecks(flags: DoctorFlags): Promise<Finding[]> {
  const settings = loadSettings();
  const { databaseUrl, memcached, staging } = settings;
  const servers = parseServers(memcached);
  const configured = new Set([
    ...Object.keys(settings.sources),
    ...(settings.source ? [settings.source] : []),
  ]);
  const unset = (name: string, message: string): Finding => ({ name, status: 'unset', message });
  return Promise.all([
    loadTemporalConfig().connectionOptions.address
      ? check('Temporal', checkTemporal)
      : unset('Temporal', '`inventory run` starts its own; workers and clients need TEMPORAL_ADDRESS'),
    databaseUrl
      ? check('Reporting database', () => checkDatabase(databaseUrl))
      : unset('Reporting database', 'counters and usage need STOCKTAKE_DATABASE_URL'),
    ...servers.map((server) => check(`memcached ${server.replace(/.*@/, '')}`, () => checkMemcached(server))),
    ...(servers.length > 0 ? [] : [unset('memcached', 'the ring needs STOCKTAKE_MEMCACHED')]),
    staging
      ? check('Staging', () => checkStaging(settings))
      : unset('Staging', `files are staged in ${settings.dataDir}`),
    ...(flags.source ? [flags.source] : [...configured]).map((source) =>
      check(Object.hasOwn(settings.sources, source) ? `Source ${source}` : 'Source', () =>
        checkSource({ source, bucket: flags.bucket }, settings),
      ),
    ),
  ]);
}

async function check(name: string, run: () => Promise<Outcome>): Promise<Finding> {
  try {
    const outcome = await run();
    return { name, status: outcome.advice?.length ? 'advice' : 'ok', ...outcome };
  } catch (error) {
    return { name, status: 'failed', message: messageOf(error) };
  }
}

async function checkTemporal(): Promise<Outcome> {
  const client = await connectTemporal();
  const { namespace } = client.options;
  await client.workflowService.describeNamespace({ namespace }).finally(() => client.connection.close());
  return { message: `namespace ${namespace} at ${loadTemporalConfig().connectionOptions.address}` };
}

async function checkDatabase(url: string): Promise<Outcome> {
  const pool = createPool(url);
  const { rows } = await transact(pool, 'read', (transaction) =>
    transaction.query(`SELECT current_database() AS name, current_setting('server_version') AS version,
      to_regnamespace('stocktake') IS NOT NULL OR has_database_privilege(current_database(), 'CREATE') AS usable`),
  ).finally(() => pool.end());
  const advice = rows[0].usable
    ? []
    : ['Workers cannot create the schema. Grant the role CREATE on the database.'];
  return { message: `${rows[0].name} on PostgreSQL ${rows[0].version}`, advice };
}

async function checkMemcached(server: string): Promise<Outcome> {
  await withMemcached([server], (memcached) => memcached.get('stocktake:doctor'));
  return { message: 'answers' };
}

async function checkStaging(settings: Settings): Promise<Outcome> {
  const location = stagingLocation(settings);
  await checkWritable(await openStorage(location), `doctor-${randomUUID()}`);
  return { message: `${location.url} is writable` };
}

async function checkSource(flags: DoctorFlags, settings: Settings): Promise<Outcome> {
  const chosen = await chooseSource(flags, settings);
  const source = await openSource(chosen.settings);
  const [bucket = ''] = await chooseBuckets(
    { ...flags, allBuckets: !flags.bucket && !chosen.bucket },
    chosen,
    source,
  );
  // Nothing is delivered, so any destination will do.
  const job = buildJob({
    source: chosen.name,
    bucket,
    destination: { url: settings.dataDir },
    concurrency: 1,
  });
  const facts = await source.inspect(job);
  const advice = await source.advise?.(job);
  const lines = await sampleLines(source, job, facts, SAMPLE_ROWS);
  return {
    message: `bucket ${bucket} of ${chosen.place}`,
    advice,
    rows: [['Bucket', 'Key', ...facts.fields].join(','), ...lines],
  };
}
