import type { Command } from 'commander';
import { type JobSummary, LISTS, shownState } from '../../inventory/job/summary.js';
import type { JobsQuery } from '../../temporal/job-types.js';
import { csvOption, examples, jsonOption, positiveInteger } from '../common/options.js';
import { formatCount, formatTime, type OutputOptions, printJson, printRows } from '../common/terminal.js';
import { withInventory } from '../common/with-inventory.js';

export function define(command: Command): void {
  command
    .option('--bucket <name>', 'only jobs of this bucket')
    .option('--id <id>', 'only jobs of this configuration id')
    .option('--state <state>', 'only jobs in this state, such as Running, Paused, Done or Failed')
    .option('--limit <n>', 'how many jobs', positiveInteger, 100)
    .addOption(jsonOption())
    .addOption(csvOption())
    .addHelpText('after', examples('stocktake jobs list --bucket photos --state failed'))
    .action(run);
}

async function run({ json, csv, ...query }: JobsQuery & OutputOptions): Promise<void> {
  const jobs = await withInventory((inventory) => inventory.jobs.list(query));
  if (json) printJson(jobs);
  else {
    await printRows(
      ['job', 'state', 'objects', 'started', 'ended'],
      jobs.map((run) => [
        run.job,
        [shownState(run), ...findingsOf(run), run.hold && 'hold', run.warning && 'warning']
          .filter(Boolean)
          .join(', '),
        run.objects,
        formatTime(run.startedAt),
        formatTime(run.endedAt),
      ]),
      { csv },
      'No job matches.',
    );
  }
  if (jobs.some(({ stopped }) => stopped))
    console.error('A Stopped job goes on when its command is run again. "jobs cancel" ends it.');
  if (jobs.some(({ hold }) => hold))
    console.error(
      'With "hold", a run found earlier reports held, since the bucket had shrunk. "jobs show" says more.',
    );
  if (jobs.length === query.limit)
    console.error(`These are the first ${formatCount(jobs.length)}. There may be more: raise --limit.`);
}

function findingsOf({ reconciled }: JobSummary): string[] {
  if (!reconciled) return [];
  return LISTS.filter((list) => reconciled[list].objects > 0).map(
    (list) => `${formatCount(reconciled[list].objects)} ${list}`,
  );
}
