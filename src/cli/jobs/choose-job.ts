import type { Command } from 'commander';
import { PermanentError, UsageError } from '../../base/errors.js';
import type { Inventory } from '../../client/inventory.js';
import { jsonOption } from '../common/options.js';

export interface JobChoice {
  bucket?: string;
  id?: string;
  json?: boolean;
}

export function addJobChoice(command: Command): Command {
  return command
    .argument('[job]', 'the job, as "jobs list" gives it')
    .option('--bucket <name>', "instead of the job's id, its bucket")
    .option('--id <id>', 'with --bucket, the configuration id')
    .addOption(jsonOption());
}

/** The job that was named, or else the bucket's running job, or else its latest. */
export async function chooseJob(
  { jobs }: Inventory,
  job: string | undefined,
  { bucket, id }: JobChoice,
): Promise<string> {
  if (job && !bucket && !id) return job;
  if (job || !bucket) throw new UsageError('Give either a job from "stocktake jobs list", or --bucket.');
  const runs = await jobs.list({ bucket, id });
  const running = runs.filter(({ endedAt }) => !endedAt).map((run) => run.job);
  if (running.length > 1)
    throw new UsageError(`Several jobs of "${bucket}" are running. Give one of:\n${running.join('\n')}`);
  const found = running[0] ?? runs[0]?.job;
  if (found) return found;
  throw new PermanentError(`Temporal has no job of bucket "${bucket}"${id ? ` with the id "${id}"` : ''}.`);
}
