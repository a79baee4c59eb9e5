import type { Command } from 'commander';
import { define as defineRun } from './run.js';
import { define as defineSchedule } from './schedule/index.js';

export function define(command: Command): void {
  defineRun(command.command('run'));
  defineSchedule(command.command('schedule'));
}
