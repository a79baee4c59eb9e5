import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Each runs a whole installation against the clock, and falls behind if the other tests take the processor. */
const FAULTS = ['test/chaos/chaos.test.ts', 'test/counters/faults.test.ts'];
/** These need no server. */
const UNIT = 'test/**/*.unit.test.ts';
const PACKAGE = 'test/package.test.ts';
/** Begun late, these would run on alone at the end. */
const SLOWEST = /\/(long-job|resume|incremental|moving-chunks|dev)\.test\.ts$/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => (SLOWEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

/** Projects of one `groupOrder` run together, and after those of a lower one. */
function project(name: string, groupOrder: number, files: object) {
  return {
    test: {
      name,
      sequence: { groupOrder },
      setupFiles: ['test/support/each-file.ts'],
      // These only end a test that hangs. The slowest takes about a fifth as long, with emulated servers on two cores.
      testTimeout: 720_000,
      hookTimeout: 720_000,
      maxConcurrency: 4,
      ...files,
    },
  };
}

export default defineConfig({
  test: {
    maxWorkers: 3,
    teardownTimeout: 60_000,
    globalSetup: ['test/support/temp-root.ts'],
    sequence: { sequencer: SlowestFirst },
    projects: [
      project('faults', 1, { include: FAULTS }),
      project('integration', 2, {
        include: ['test/**/*.test.ts'],
        exclude: [UNIT, ...FAULTS, PACKAGE],
        globalSetup: ['test/support/shared-servers.ts'],
      }),
      project('unit', 2, { include: [UNIT] }),
      project('package', 3, { include: [PACKAGE] }),
    ],
  },
});
