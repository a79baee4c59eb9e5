import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Client } from '@temporalio/client';
import { expect } from 'vitest';
import type { Inventory } from '../../../src/client/inventory.js';
import type { Configuration } from '../../../src/inventory/job/configuration.js';
import { eventually, listen } from '../../support/index.js';
import { sql } from '../../support/sharded-store.js';

/** A disabled daily configuration. `to` is an S3 bucket's name or a directory's path. */
export function configurationOf(Id: string, to: string, more: Partial<Configuration> = {}, destination = {}) {
  const Bucket = to.startsWith('/') ? `file://${to}` : `arn:aws:s3:::${to}`;
  return {
    Id,
    IsEnabled: false,
    IncludedObjectVersions: 'Current',
    Schedule: { Frequency: 'Daily' },
    OptionalFields: ['Size'],
    Destination: { S3BucketDestination: { Bucket, Format: 'CSV', ...destination } },
    ...more,
  } as Configuration;
}

/** Puts and triggers a configuration, and gives its job's id. */
export async function startJob({ configurations }: Inventory, bucket: string, configuration: Configuration) {
  await configurations.put(bucket, configuration);
  const { job, started } = await configurations.trigger(bucket, configuration.Id);
  expect(started).toBe(true);
  return job;
}

/** Waits for a job to end, however it does, and shows it. */
export async function endOf(client: Client, { jobs }: Inventory, job: string) {
  const handle = client.workflow.getHandle(job);
  await eventually(() => handle.describe(), 1000);
  await handle.result().catch(() => {});
  return jobs.show(job);
}

/** Stocktake's connections to a database, as the server itself sees them. */
export function sessionsOn(url: string) {
  return sql(
    url,
    "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'stocktake'",
  );
}

/** Every history and schedule of the namespace, as text, with their payloads decoded. */
export async function allThatTemporalKeeps(client: Client) {
  const kept: unknown[] = [];
  for await (const { workflowId, runId } of client.workflow.list()) {
    kept.push(await client.workflow.getHandle(workflowId, runId).fetchHistory());
  }
  for await (const { scheduleId } of client.schedule.list()) {
    kept.push((await client.schedule.getHandle(scheduleId).describe()).raw);
  }
  const textIn = (value): string => {
    if (value instanceof Uint8Array) return Buffer.from(value).toString();
    return value && typeof value === 'object' ? Object.values(value).map(textIn).join(' ') : String(value);
  };
  return textIn(kept);
}

/** Takes webhook calls at a URL with secrets in it, and answers each with the next of `statuses`, then 200. */
export async function startWebhook(statuses: number[] = []) {
  const calls: Record<string, unknown>[] = [];
  const server = createServer(async (request, response) => {
    const status = statuses.shift() ?? 200;
    const body = (await json(request)) as object;
    if (status === 200) calls.push({ ...body, authorization: request.headers.authorization });
    response.writeHead(status).end();
  });
  const url = `http://ann:hook-secret@${await listen(server)}/hook-secret`;
  return { url, calls, close: () => void server.close().closeAllConnections() };
}
