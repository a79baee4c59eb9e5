import type { Command } from 'commander';
import { examples } from '../common/options.js';
import { define as defineEvents } from './events.js';
import { define as defineForget } from './forget.js';
import { define as defineImport } from './import.js';
import { define as defineShow } from './show.js';
import { define as defineWatchlist } from './watchlist.js';

export function define(command: Command): void {
  command.addHelpText('after', examples('stocktake counters show --by action --since 24h'));
  defineShow(command.command('show').description('totals, distinct users, top N and time series'));
  defineEvents(command.command('events').description('the events of watched users and actions'));
  defineWatchlist(command.command('watchlist').description('choose whose events are stored in full'));
  defineImport(command.command('import').description('load history from CSV, TSV or JSON Lines'));
  defineForget(command.command('forget').description('remove a user from every table and query'));
}
