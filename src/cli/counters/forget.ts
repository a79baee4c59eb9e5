import type { Command } from 'commander';
import { examples, jsonOption } from '../common/options.js';
import { formatCount, printable, printJson } from '../common/terminal.js';
import { withReporting } from './reporting.js';

export function define(command: Command): void {
  command
    .argument('<user>', 'the name that the app logs')
    .addOption(jsonOption())
    .addHelpText('after', examples('stocktake counters forget 42'))
    .action(run);
}

async function run(user: string, { json }: { json?: boolean }): Promise<void> {
  const forgotten = await withReporting((reporting) => reporting.forget(user));
  if (json) return printJson(forgotten);
  const [count, events] = [forgotten.count, forgotten.events].map(formatCount);
  console.log(
    `Forgot ${printable(user)}. Stored actions removed: ${count}. Watched events removed: ${events}.`,
  );
}
