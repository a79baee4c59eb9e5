import type { Command } from 'commander';
import { UsageError } from '../../base/errors.js';
import type { Watchlist } from '../../counters/policy.js';
import { examples, jsonOption } from '../common/options.js';
import { printJson, printTable } from '../common/terminal.js';
import { withReporting } from './reporting.js';

interface Options {
  user?: string[];
  action?: string[];
  json?: boolean;
}

export function define(command: Command): void {
  command.addHelpText(
    'after',
    examples('stocktake counters watchlist add --user 42 --action delete-account'),
  );
  const changes = { add: 'store the events of these users and actions in full', remove: 'stop storing them' };
  for (const verb of ['add', 'remove'] as const) {
    command
      .command(verb)
      .description(changes[verb])
      .option('--user <names...>', 'users')
      .option('--action <names...>', 'actions')
      .addOption(jsonOption())
      .addHelpText('after', examples(`stocktake counters watchlist ${verb} --user ann bob --action refund`))
      .allowExcessArguments()
      .action(async ({ user: users, action: actions, json }: Options, { args }: Command) => {
        if (args.length > 0 || !(users || actions))
          throw new UsageError('Give each name after --user or --action.');
        print(await withReporting(({ watchlist }) => watchlist[verb]({ users, actions })), json);
      });
  }
  command
    .command('list')
    .description('the watched users and actions')
    .addOption(jsonOption())
    .addHelpText('after', examples('stocktake counters watchlist list --json'))
    .action(async ({ json }: Options) =>
      print(await withReporting(({ watchlist }) => watchlist.list()), json),
    );
}

function print(watchlist: Watchlist, json = false): void {
  const rows = [
    ...watchlist.users.map((name) => ['user', name]),
    ...watchlist.actions.map((name) => ['action', name]),
  ];
  if (json) printJson(watchlist);
  else if (rows.length > 0) printTable(['watched', 'name'], rows);
  else console.error('Nothing is watched.');
}
