import type { Command } from 'commander';
import type { EventsQuery } from '../../counters/query/types.js';
import { examples, positiveInteger } from '../common/options.js';
import { formatCount, type OutputOptions, printRecords } from '../common/terminal.js';
import { addQueryOptions, warnIfPartial, withReporting } from './reporting.js';

const COLUMNS = ['time', 'user', 'action', 'count', 'detail'] as const;

export function define(command: Command): void {
  addQueryOptions(command)
    .option('--limit <n>', 'how many of the latest events', positiveInteger, 1000)
    .addHelpText('after', examples('stocktake counters events --user 42 --since today'))
    .action(run);
}

async function run({ json, csv, ...query }: EventsQuery & OutputOptions): Promise<void> {
  const events = await withReporting((reporting) => reporting.events(query));
  warnIfPartial(events);
  const ifEmpty = 'No watched event matches. "stocktake counters watchlist add --user NAME" starts watching.';
  await printRecords(events, COLUMNS, { json, csv }, ifEmpty);
  if (events.length === query.limit)
    console.error(`These are the latest ${formatCount(events.length)}. There may be more: raise --limit.`);
}
