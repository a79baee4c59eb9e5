import prettyBytes from 'pretty-bytes';
import { messageOf, PermanentError, UsageError } from '../../base/errors.js';
import { buildJob } from '../../inventory/job/build.js';
import type { Job, JobResult } from '../../inventory/job/job.js';
import { ShardsDownError } from '../../inventory/job/source.js';
import { chooseSource, placeOf } from '../../inventory/sources/choose.js';
import { defaultConcurrency, openSource } from '../../inventory/sources/open.js';
import { checkJob } from '../../inventory/steps/check.js';
import { loadSettings } from '../../settings/settings.js';
import { parseLocation, s3OptionsOf } from '../../storage/location.js';
import { interruptSignal } from '../common/interrupt.js';
import { jobOptionsOf } from '../common/job-options.js';
import { counted, formatCount, printable, printJson } from '../common/terminal.js';
import { showProgress } from './job-progress.js';
import type { RunFlags } from './run.js';
import { chooseBuckets } from './run-buckets.js';

interface RunResult extends JobResult {
  job: string;
  seconds: number;
}

export async function runInventory(flags: RunFlags): Promise<void> {
  const settings = loadSettings();
  const destination = parseLocation(flags.to, s3OptionsOf(flags, 'to'));
  const chosen = await chooseSource(flags, settings);
  if (chosen.prefix && flags.prefix)
    throw new UsageError('Give the prefix in the source or in --prefix, not both.');
  const source = await openSource(chosen.settings);
  const jobs = (await chooseBuckets(flags, chosen, source)).map((bucket) =>
    buildJob({
      ...jobOptionsOf(flags),
      source: chosen.name,
      bucket,
      destination,
      prefix: flags.prefix ?? chosen.prefix,
      concurrency: flags.concurrency ?? defaultConcurrency(chosen.settings),
      rowsPerSecond: flags.rowsPerSecond ?? chosen.settings.rowsPerSecond,
    }),
  ) as [Job, ...Job[]];
  say(`From ${chosen.place} to ${await placeOf(destination)}`);

  // The job makes the same checks, but bad input should not have to wait for Temporal to start.
  await checkJob(jobs[0], source).catch((error) => {
    const othersMayWork = jobs.length > 1 && error instanceof PermanentError;
    if (!(error instanceof ShardsDownError || othersMayWork)) throw error;
  });

  const { runLocally } = await import('../../workers/one-shot/run.js');
  const results: RunResult[] = [];
  const failures: string[] = [];
  let began = 0;
  await runLocally({
    settings,
    source,
    jobs,
    rerun: flags.restart ? 'restart' : flags.resume ? 'resume' : 'auto',
    signal: interruptSignal(),
    say,
    async follow(job, handle, pending) {
      try {
        const result = await showProgress(job, handle, pending);
        const seconds = Math.round(performance.now() - began) / 1000;
        results.push({ job: handle.workflowId, ...result, seconds });
        if (result.asOf) say(`The source is a standby, so the report is as of ${result.asOf}.`);
        if (result.reusedObjects)
          say(`${formatCount(result.reusedObjects)} objects were in files that had not changed.`);
        if (!flags.json) printResult(result, seconds);
      } catch (error) {
        if (!flags.allBuckets || !(error instanceof PermanentError)) throw error;
        failures.push(`${job.bucket}: ${messageOf(error)}`);
      }
      began = performance.now();
    },
  });
  if (flags.json) printJson(flags.allBuckets ? results : results[0]);
  if (failures.length > 0) throw new PermanentError(failures.join('\n'));
}

function say(notice: string): void {
  console.error(printable(notice));
}

function printResult({ objects, files, reportBytes, manifest }: JobResult, seconds: number): void {
  const size = `${counted(files, 'file')}, ${prettyBytes(reportBytes)}`;
  console.log(`${counted(objects, 'object')} (${size}) in ${seconds.toFixed(1)} s\n${printable(manifest)}`);
}
