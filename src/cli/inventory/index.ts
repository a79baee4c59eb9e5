import type { Command } from 'commander';
import { define as defineRun } from './run.js';

export function define(command: Command): void {
  defineRun(command.command('run'));
}
