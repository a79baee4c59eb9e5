import type { Command } from 'commander';
import type { Reporting } from '../../client/reporting-types.js';
import { csvOption, jsonOption } from '../common/options.js';

export async function withReporting<T>(work: (reporting: Reporting) => Promise<T>): Promise<T> {
  const { openReporting } = await import('../../client/reporting.js');
  const reporting = await openReporting();
  return work(reporting).finally(reporting.close);
}

/** The options that `show` and `events` share. */
export function addQueryOptions(command: Command): Command {
  return command
    .option('--user <name>', 'only this user')
    .option('--action <name>', 'only this action')
    .option('--since <time>', 'from this time: 2027-01-02, 24h, today or ISO 8601')
    .option('--until <time>', 'up to this time, and not including it')
    .option('--tz <zone>', 'the time zone, such as Europe/Berlin', 'UTC')
    .addOption(jsonOption())
    .addOption(csvOption());
}
