import type { Command } from 'commander';
import type { EventsQuery } from '../../counters/query/types.js';
import { examples, positiveInteger } from '../options.js';
import { formatCount, printJson, printTable } from '../terminal.js';
import { addQueryOptions, type OutputOptions, printCsv, withReporting } from './reporting.js';

const COLUMNS = ['time', 'user', 'action', 'count', 'detail'] as const;

export function define(command: Command): void {
  addQueryOptions(command)
    .option('--limit <n>', 'how many of the latest events', positiveInteger, 1000)
    .addHelpText('after', examples('stocktake counters events --user 42 --since today'))
    .action(run);
}

async function run({ json, csv, ...query }: EventsQuery & OutputOptions): Promise<void> {
  const events = await withReporting((reporting) => reporting.events(query));
  const rows = events.map((event) => COLUMNS.map((column) => event[column]));
  if (json) printJson(events);
  else if (csv) await printCsv([...COLUMNS], rows);
  else if (events.length > 0) printTable([...COLUMNS], rows);
  else
    console.error(
      'No watched event matches. "stocktake counters watchlist add --user NAME" starts watching.',
    );
  if (events.length === query.limit)
    console.error(`These are the latest ${formatCount(events.length)}. There may be more: raise --limit.`);
}
