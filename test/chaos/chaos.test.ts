import { execa } from 'execa';
import { expect, test } from 'vitest';
import { PROJECT } from './sabotage.js';

test('the five promises hold through a short round of faults', { timeout: 600_000 }, async () => {
  const { exitCode, all } = await execa(
    process.execPath,
    ['--import', 'tsx', 'test/chaos/main.ts', '--seed', '206', '--faults', '8'],
    { cwd: PROJECT, all: true, reject: false, timeout: 590_000 },
  );
  expect(exitCode, all).toBe(0);
  expect(all).toMatch(/[1-9]\d* {2}reports checked.*All five promises held: 8 faults/s);
});
