import { randomUUID } from 'node:crypto';
import { messageOf } from '../base/errors.js';
import { parseServers } from '../counters/ring/memcached.js';
import { probeMemcached } from '../counters/ring/probe.js';
import { buildJob } from '../inventory/job/build.js';
import { chooseSource } from '../inventory/sources/choose.js';
import { openSource } from '../inventory/sources/kinds.js';
import { sampleLines } from '../inventory/steps/sample.js';
import { loadSettings, type Settings, stagingLocation } from '../settings/settings.js';
import { openScratchFile } from '../storage/files.js';
import { openStorage } from '../storage/open.js';
import type { Prefixed } from '../storage/s3-options.js';
import { loadTemporalConfig } from '../temporal/config.js';
import { connectTemporal } from '../temporal/connect.js';
import { chooseBuckets } from '../workers/one-shot/inventory-jobs.js';
import { checkDatabase } from './doctor-database.js';

/** A source to check instead of those in the settings. */
export interface SourceFlags extends Prefixed<'source'> {
  source?: string;
  bucket?: string;
}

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

/** Checks each configured service and source, and leaves them as they were. */
export function runChecks(flags: SourceFlags): Promise<Finding[]> {
  const settings = loadSettings();
  const { databaseUrl, memcached, staging } = settings;
  const servers = parseServers(memcached);
  const configured = new Set([
    ...Object.keys(settings.sources),
    ...(settings.source ? [settings.source] : []),
  ]);
  const sources = flags.source ? [flags.source] : [...configured];
  const unset = (name: string, message: string): Finding => ({ name, status: 'unset', message });
  return Promise.all([
    loadTemporalConfig().connectionOptions.address
      ? check('Temporal', checkTemporal)
      : unset('Temporal', '`inventory run` starts its own; workers and clients need TEMPORAL_ADDRESS'),
    databaseUrl
      ? check('Reporting database', () => checkDatabase(databaseUrl, settings.sliceSeconds))
      : unset('Reporting database', 'counters and usage need STOCKTAKE_DATABASE_URL'),
    ...servers.map((server) => check(`memcached ${server.replace(/.*@/, '')}`, () => checkMemcached(server))),
    ...(servers.length > 0 ? [] : [unset('memcached', 'the ring needs STOCKTAKE_MEMCACHED')]),
    staging || sources.length > 0
      ? check('Staging', () => checkStaging(settings))
      : unset('Staging', `files are staged in ${settings.dataDir}`),
    ...sources.map((source) =>
      check(Object.hasOwn(settings.sources, source) ? `Source ${source}` : 'Source', () =>
        checkSource({ ...flags, source }, settings),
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

async function checkMemcached(server: string): Promise<Outcome> {
  await probeMemcached(server);
  return { message: 'keeps values' };
}

/** A job writes, reads, lists and removes files there, and keeps others in TMPDIR on the way. */
async function checkStaging(settings: Settings): Promise<Outcome> {
  const location = stagingLocation(settings);
  const [staging, key] = [await openStorage(location), `doctor-${randomUUID()}`];
  await (await openScratchFile()).close();
  await staging.put(key, Buffer.alloc(0));
  try {
    await staging.get(key);
    await staging.list(key);
  } finally {
    await staging.remove([key]);
  }
  return { message: `${location.url} keeps files` };
}

async function checkSource(flags: SourceFlags, settings: Settings): Promise<Outcome> {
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
    prefix: chosen.prefix,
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
