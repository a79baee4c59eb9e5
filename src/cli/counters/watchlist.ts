import type { Command } from 'commander';
import { UsageError } from '../../base/errors.js';
import type { Watchlist } from '../../counters/policy.js';
import { csvOption, examples, jsonOption } from '../common/options.js';
import { type OutputOptions, printJson, printRows } from '../common/terminal.js';
import { withReporting } from './reporting.js';

interface Options extends OutputOptions {
  user?: string[];
  action?: string[];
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
      .addOption(csvOption())
      .addHelpText('after', examples(`stocktake counters watchlist ${verb} --user ann bob --action refund`))
      .allowExcessArguments()
      .action(async ({ user: users, action: actions, ...output }: Options, { args }: Command) => {
        if (args.length > 0 || !(users || actions))
          throw new UsageError('Give each name after --user or --action.');
        await print(await withReporting(({ watchlist }) => watchlist[verb]({ users, actions })), output);
      });
  }
  command
    .command('list')
    .description('the watched users and actions')
    .addOption(jsonOption())
    .addOption(csvOption())
    .addHelpText('after', examples('stocktake counters watchlist list --json'))
    .action(async (output: Options) =>
      print(await withReporting(({ watchlist }) => watchlist.list()), output),
    );
}

async function print(watchlist: Watchlist, output: OutputOptions): Promise<void> {
  const rows = [
    ...watchlist.users.map((name) => ['user', name]),
    ...watchlist.actions.map((name) => ['action', name]),
  ];
  if (output.json) printJson(watchlist);
  else await printRows(['watched', 'name'], rows, output, 'Nothing is watched.');
}
