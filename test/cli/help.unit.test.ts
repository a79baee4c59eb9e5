import { Command } from 'commander';
import { expect, test } from 'vitest';
import { COMMANDS } from '../../src/cli/commands.js';

function* leaves(command) {
  if (command.commands.length === 0) yield command;
  for (const child of command.commands) yield* leaves(child);
}

test("every command's help has an example of that command", async () => {
  const program = new Command('stocktake');
  for (const [name, , load] of COMMANDS) (await load()).define(program.command(name));
  for (const command of leaves(program)) {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const path = /^Usage: ([a-z ]+?)( [[<]|$)/m.exec(help)[1];
    expect(help.split('Examples:')[1] ?? `${path} has none`.toUpperCase()).toContain(path);
  }
});
