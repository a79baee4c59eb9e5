import { cpSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { MAIN } from '../support/command.js';
import { PROJECT, stocktake, tempDir } from '../support/index.js';

test('a damaged report fails `verify` although nobody reads what it prints', async () => {
  const reports = tempDir();
  cpSync(join(PROJECT, 'test/fixtures/0.1.0/reports'), reports, { recursive: true });
  const data = join(reports, 'media/csv/data');
  writeFileSync(join(data, readdirSync(data)[0]), 'damaged');
  const command = stocktake(['report', 'verify', join(reports, 'media/csv')]);
  command.stdout.destroy();
  const { exitCode, stderr } = await command;
  expect(exitCode).toBe(1);
  expect(stderr).not.toContain('EPIPE');
});

test.runIf(existsSync('/dev/full'))('a command whose output is lost to a full disk fails', async () => {
  const script = ['-c', '"$0" "$1" --version >/dev/full', process.execPath, MAIN];
  const result = await execa('sh', script, { reject: false });
  expect(result).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('Cannot write to standard output'),
  });
});

test.concurrent.each([
  [['inventory', 'run', '--sorce=postgres://u:hunter2@host'], "unknown option '--sorce'"],
  [['serve', '--token=hunter2'], "unknown option '--token'"],
  [['worker', '-phunter2'], "unknown option '-p'"],
  [['postgres://u:hunter2@host'], "unknown command 'postgres://u:***@host'"],
  [['inventory', 'run', '--format', 'postgres://u:a hunter2/b@host'], 'postgres://u:***@host'],
  [['inventory', 'run', '--concurrency', 'host=db password = hunter2'], 'password = ***'],
  [['inventory', 'run', 'postgres://db', '--id', 'u:hunter2@host'], '"u:***@host" cannot be an id'],
])('the error for %j shows no secret', async (args, shown) => {
  const { exitCode, stderr } = await stocktake(args);
  expect(stderr).toContain(shown);
  expect(stderr).not.toContain('hunter2');
  expect(exitCode).toBe(2);
});
