import { type Command, Option } from 'commander';
import { UsageError } from '../../base/errors.js';
import type { Inventory } from '../../client/inventory.js';
import { examples, positiveInteger } from '../common/options.js';
import { formatCount, printable, printJson } from '../common/terminal.js';
import { withInventory } from '../common/with-inventory.js';
import { addJobChoice, chooseJob, type JobChoice } from './choose-job.js';

interface ThrottleFlags extends JobChoice {
  rowsPerSecond?: number;
  off?: boolean;
}

const PLAIN_REQUESTS = [
  ['pause', 'stop reading, and hold no transaction, until "resume"'],
  ['resume', 'go on with a paused job'],
  ['cancel', 'end a job and remove what it has delivered'],
] as const;

/** Adds pause, resume, cancel and throttle to the group. */
export function define(group: Command): void {
  for (const [name, description] of PLAIN_REQUESTS) {
    addJobChoice(group.command(name).description(description))
      .addHelpText('after', examples(`stocktake jobs ${name} --bucket photos`))
      .action((job: string | undefined, choice: JobChoice) =>
        steer(job, choice, name, (jobs, chosen) => jobs[name](chosen)),
      );
  }
  addJobChoice(group.command('throttle').description("set or lift a running job's limit"))
    .option('--rows-per-second <n>', 'the limit for the whole job', positiveInteger)
    .addOption(new Option('--off', 'lift the limit').conflicts('rowsPerSecond'))
    .addHelpText('after', examples('stocktake jobs throttle --bucket photos --rows-per-second 100000'))
    .action(throttle);
}

function throttle(job: string | undefined, flags: ThrottleFlags): Promise<void> {
  const { rowsPerSecond = null, off } = flags;
  if (!rowsPerSecond && !off) throw new UsageError('Give --rows-per-second or --off.');
  const request = rowsPerSecond
    ? `read at most ${formatCount(rowsPerSecond)} rows a second`
    : 'lift its limit';
  return steer(job, flags, request, (jobs, chosen) => jobs.throttle(chosen, rowsPerSecond));
}

async function steer(
  named: string | undefined,
  choice: JobChoice,
  request: string,
  send: (jobs: Inventory['jobs'], job: string) => Promise<void>,
): Promise<void> {
  await withInventory(async (inventory) => {
    const job = await chooseJob(inventory, named, choice);
    await send(inventory.jobs, job);
    if (choice.json) printJson({ job, request });
    else console.log(printable(`Asked ${job} to ${request}.`));
  });
}
