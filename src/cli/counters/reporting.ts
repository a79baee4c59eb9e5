import type { Command } from 'commander';
import { openReporting, type Reporting } from '../../client/reporting.js';
import type { MaybePartial } from '../../counters/query/types.js';
import { csvOption, jsonOption } from '../common/options.js';

export function withReporting<T>(work: (reporting: Reporting) => Promise<T>): Promise<T> {
  const reporting = openReporting();
  return work(reporting).finally(reporting.close);
}

export function warnIfPartial({ partial }: MaybePartial): void {
  if (partial)
    console.error(
      'This answer is partial: memcached did not give all of the open slices, so recent counts may be missing. Check STOCKTAKE_MEMCACHED, or ask again when they are committed.',
    );
}

/** The options that `show` and `events` share. */
export function addQueryOptions(command: Command): Command {
  return command
    .option('--user <name>', 'only this user')
    .option('--action <name>', 'only this action')
    .option('--action-prefix <text>', 'only the actions that begin with this, such as /docs/')
    .option('--since <time>', 'from this time: 2027-01-02, 24h, today or ISO 8601')
    .option('--until <time>', 'up to this time, and not including it')
    .option('--tz <zone>', 'the time zone, such as Europe/Berlin', 'UTC')
    .addOption(jsonOption())
    .addOption(csvOption());
}
