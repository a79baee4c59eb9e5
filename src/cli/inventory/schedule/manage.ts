import type { Command } from 'commander';
import type { ConfigurationStatus } from '../../../temporal/job-types.js';
import { csvOption, examples, jsonOption } from '../../common/options.js';
import {
  formatTime,
  type OutputOptions,
  printable,
  printJson,
  printRows,
  type TableValue,
} from '../../common/terminal.js';
import { withInventory } from '../../common/with-inventory.js';
import { addName, type Named } from './named.js';

export function defineGet(command: Command): void {
  addName(command).action(async ({ bucket, id }: Named) => {
    printJson((await withInventory(({ configurations }) => configurations.get(bucket, id))).configuration);
  });
}

export function defineDelete(command: Command): void {
  addName(command).action(async ({ bucket, id, json }: Named) => {
    await withInventory(({ configurations }) => configurations.delete(bucket, id));
    if (json) printJson({ bucket, id, deleted: true });
    else console.log(printable(`Deleted configuration "${id}" of ${bucket}.`));
  });
}

export function defineList(command: Command): void {
  command
    .option('--bucket <name>', 'only this bucket')
    .addOption(jsonOption())
    .addOption(csvOption())
    .addHelpText('after', examples('stocktake inventory schedule list --bucket photos'))
    .action(list);
}

async function list({ bucket, json, csv }: Partial<Named> & OutputOptions): Promise<void> {
  const all = await withInventory(({ configurations }) => configurations.list(bucket));
  // AWS's JSON does not name its bucket, so across buckets each is given inside its status.
  if (json) printJson(bucket ? all.map(({ configuration }) => configuration) : all);
  else
    await printRows(
      ['bucket', 'id', 'schedule', 'next run', 'last run', 'state'],
      all.map(rowOf),
      { csv },
      'There are no configurations. "schedule put" adds one.',
    );
}

function rowOf({ bucket, configuration, nextRunAt, lastRun }: ConfigurationStatus): TableValue[] {
  const { Id, IsEnabled, Schedule } = configuration;
  return [
    bucket,
    Id,
    Schedule.Cron ?? Schedule.Frequency,
    IsEnabled ? formatTime(nextRunAt) : 'disabled',
    formatTime(lastRun?.startedAt),
    lastRun?.paused ? 'Paused' : lastRun?.state,
  ];
}
