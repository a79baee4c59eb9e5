import { randomUUID } from 'node:crypto';
import { buildJob } from '../../src/inventory/job/build.js';
import { postgresSource } from '../../src/inventory/sources/postgres/index.js';
import { clearRun } from '../../src/inventory/steps/clear.js';
import { copyGroup } from '../../src/inventory/steps/copy.js';
import { writeManifest } from '../../src/inventory/steps/manifest.js';
import { planJob } from '../../src/inventory/steps/plan.js';
import { publishReport } from '../../src/inventory/steps/publish.js';
import { transferGroups } from '../../src/inventory/steps/transfer.js';
import { openStorage } from '../../src/storage/open.js';
import { tempDir } from './command.js';

/** A job's real steps in a row, without Temporal, for tests that need dozens of reports of a store at rest. */
export function runInProcess(settings, options, beforeManifest?) {
  const job = buildJob({ source: 'test', bucket: 'media', ...options });
  return runSteps(postgresSource(settings), job, beforeManifest);
}

/** The same for any source and job that one round covers. */
export async function runSteps(source, job, beforeManifest = async () => {}) {
  const staging = await openStorage({ url: tempDir() });
  const name = { jobKey: 'job', runId: randomUUID() };
  const { run, round } = await planJob(staging, source, {
    ...name,
    job,
    startedAt: Date.now(),
    reason: 'unread',
  });
  const { signal } = new AbortController();
  const receipts = await Promise.all(
    round.shards.map(async (_, index) => {
      const { receipt } = await copyGroup(staging, source, { run, round, index }, { signal, onRows() {} });
      await transferGroups(staging, { run, receipts: [receipt] }, signal);
      return receipt;
    }),
  );
  await beforeManifest();
  const { result, md5 } = await writeManifest(staging, { run, round, receipts });
  await publishReport(run, md5);
  await clearRun(staging, name);
  return result;
}
