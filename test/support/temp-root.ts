import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';

/** Global setup: one folder for all that the tests write, removed when they end. */
export default function setup(project: TestProject) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'stocktake-test-')));
  project.provide('tempRoot', root);
  return () => rmSync(root, { recursive: true, force: true, maxRetries: 5 });
}

declare module 'vitest' {
  interface ProvidedContext {
    tempRoot: string;
  }
}
