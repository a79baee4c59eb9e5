import { defineConfig } from 'vitest/config';

const common = {
  setupFiles: ['test/support/each-file.ts'],
  // Emulated servers on two cores are slow when several tests share them.
  testTimeout: 360_000,
  hookTimeout: 240_000,
  maxConcurrency: 4,
};

export default defineConfig({
  test: {
    maxWorkers: 3,
    teardownTimeout: 60_000,
    globalSetup: ['test/support/temp-root.ts'],
    projects: [
      { test: { ...common, name: 'unit', include: ['test/unit/**/*.test.ts'] } },
      {
        test: {
          ...common,
          name: 'integration',
          include: ['test/**/*.test.ts'],
          exclude: ['test/unit/**', 'test/package.test.ts'],
          globalSetup: ['test/support/shared-servers.ts'],
        },
      },
      {
        test: { ...common, name: 'package', include: ['test/package.test.ts'], sequence: { groupOrder: 1 } },
      },
    ],
  },
});
