import type { Command } from 'commander';
import { reportsFolder } from '../../inventory/job/summary.js';
import type { JobDetails } from '../../temporal/job-types.js';
import { examples } from '../common/options.js';
import { printTotals } from '../common/reconciled.js';
import { counted, formatCount, formatTime, printable, printJson } from '../common/terminal.js';
import { withInventory } from '../common/with-inventory.js';
import { addJobChoice, chooseJob, type JobChoice } from './choose-job.js';

export function define(command: Command): void {
  addJobChoice(command).addHelpText('after', examples('stocktake jobs show --bucket photos')).action(run);
}

async function run(job: string | undefined, choice: JobChoice): Promise<void> {
  const details = await withInventory(async (inventory) =>
    inventory.jobs.show(await chooseJob(inventory, job, choice)),
  );
  if (choice.json) printJson(details);
  else await printDetails(details);
}

async function printDetails(job: JobDetails): Promise<void> {
  const [{ Duration }, { describeHold }] = await Promise.all([
    import('luxon'),
    import('../../reports/prune/hold.js'),
  ]);
  const { estimatedObjects, objectsPerSecond, rowsPerSecond, secondsLeft } = job;
  const estimate = estimatedObjects ? ` of about ${formatCount(estimatedObjects)}` : '';
  const lines: [label: string, value: string | 0 | undefined][] = [
    ['Job', job.job],
    ['State', [job.state, job.paused && 'paused', job.stopped && 'stopped'].filter(Boolean).join(', ')],
    ['With', job.with],
    ['Destination', job.destination],
    ['Objects', formatCount(job.objects) + estimate],
    ['Rate', objectsPerSecond && `${formatCount(objectsPerSecond)} objects a second`],
    ['Limit', rowsPerSecond && `${formatCount(rowsPerSecond)} rows a second`],
    [
      'Time left',
      secondsLeft && `about ${Duration.fromObject({ seconds: secondsLeft }).toFormat('h:mm:ss')}`,
    ],
    ['Waiting for', job.waitingFor],
    ...job.retries.map(({ step, attempt, reason }): [string, string] => [
      'Retrying',
      `${step}, attempt ${attempt}: ${reason}`,
    ]),
    ['Started', formatTime(job.startedAt)],
    ['Ended', formatTime(job.endedAt)],
    ['Manifest', job.manifest],
    ['Pruned', job.prunedReports && counted(job.prunedReports, 'old report')],
    ['Hold', job.hold && describeHold(job.hold, reportsFolder(job))],
    ['Warning', job.warning],
    ['Error', job.error],
  ];
  for (const [label, value] of lines) if (value) console.log(label.padEnd(13) + printable(value));
  if (!job.reconciled) return;
  console.log();
  printTotals(job.reconciled);
}
