import { execa } from 'execa';
import { expect, test } from 'vitest';
import { PROJECT } from '../support/index.js';

test('the five promises hold through a short round of faults', async ({ task }) => {
  const { exitCode, all } = await execa(
    process.execPath,
    ['--import', 'tsx', 'test/chaos/main.ts', '--seed', '206', '--faults', '8'],
    // Stopped just before the test would be, so that its output is shown.
    { cwd: PROJECT, all: true, reject: false, timeout: task.timeout - 10_000 },
  );
  expect(exitCode, all).toBe(0);
  expect(all).toMatch(/[1-9]\d* {2}reports checked.*All five promises held: 8 faults/s);
});
