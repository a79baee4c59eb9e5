// An installation that a test operates as docs/production.md says, with either release.
import { symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { build } from 'esbuild';
import { execa } from 'execa';
import { expect, type TestContext } from 'vitest';
import { shellLine } from '../../src/base/shell.js';
import { RING_POSITIONS } from '../../src/counters/slices.js';
import { startProcess } from '../../src/local/process.js';
import { collectionScheduleId } from '../../src/workflows/counters-protocol.js';
import { isolatedEnv } from '../support/environment.js';
import { watchTemporal } from '../support/history.js';
import {
  createDatabase,
  createNamespace,
  eventually,
  memcachedAddress,
  PROJECT,
  tempDir,
} from '../support/index.js';
import { addFilledBucket, createShardedStore, sql, storedKeys } from '../support/sharded-store.js';
import { ensureTool } from '../support/tools.js';

/** Builds a release's commands, client and workflows from git's history, and gives its folder. */
export async function buildRelease(commit: string): Promise<string> {
  const root = tempDir();
  const archive = join(root, 'source.tar');
  await execa('git', ['archive', '--output', archive, commit, 'src', 'migrations', 'package.json'], {
    cwd: PROJECT,
  }).catch((cause) => {
    throw new Error(`This test needs commit ${commit}. In a shallow clone, run "git fetch --unshallow".`, {
      cause,
    });
  });
  await execa('tar', ['-xf', archive, '-C', root]);
  // pg-copy-streams and pgpass are among the devDependencies because 0.1.0 imports them.
  symlinkSync(join(PROJECT, 'node_modules'), join(root, 'node_modules'));
  await build({
    absWorkingDir: root,
    entryPoints: ['src/**/*.ts'],
    outdir: 'dist',
    target: 'node20',
    logLevel: 'error',
  });
  await execa(process.execPath, ['dist/workers/build-bundle.js'], { cwd: root });
  return root;
}

export async function createInstallation({ onTestFinished }: TestContext) {
  const [namespace, database, store, pgDump] = await Promise.all([
    createNamespace(),
    createDatabase(),
    createShardedStore(2),
    ensureTool('pg_dump'),
  ]);
  const keys = await storedKeys(store, await addFilledBucket(store, 'media', 400, 4));
  const [cwd, bin] = [tempDir(), tempDir()];
  const env = {
    ...isolatedEnv(),
    ...namespace,
    PATH: [bin, dirname(pgDump), process.env.PATH].join(delimiter),
    STOCKTAKE_DATA_DIR: tempDir(),
    STOCKTAKE_SOURCE: store.url,
    STOCKTAKE_DATABASE_URL: database,
    STOCKTAKE_MEMCACHED: memcachedAddress(),
    STOCKTAKE_SLICE_SECONDS: '3',
    STOCKTAKE_DRAIN_SECONDS: '1',
  };
  const logged = new Map<string, number>();

  return {
    env,
    cwd,
    store,
    keys,
    /** Makes `stocktake` the command of the release in that folder. */
    install(root: string) {
      const command = shellLine([process.execPath, join(root, 'dist/cli/main.js')]);
      writeFileSync(join(bin, 'stocktake'), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
    },
    async shell(script: string) {
      return (await execa('sh', ['-ec', script], { cwd, env, extendEnv: false })).stdout;
    },
    async startWorker() {
      const isReady = (output: string) => output.includes('The worker is ready');
      const worker = await startProcess({
        name: 'The worker',
        command: ['stocktake', 'worker'],
        env,
        cwd,
        isReady,
      });
      onTestFinished(() => worker.stop('SIGKILL'));
      const { client, close } = await watchTemporal(env);
      onTestFinished(close);
      // With slices this short they would swamp the Temporal that all tests share. Intakes then commit every batch themselves.
      const schedules = Array.from({ length: RING_POSITIONS }, (_, position) =>
        collectionScheduleId(position),
      );
      await Promise.all(schedules.map((id) => client.schedule.getHandle(id).delete()));
      return { ...worker, temporal: client };
    },
    /** A client of either release, for the installation as it is now. */
    connect(createClient) {
      const client = createClient({
        temporal: { address: env.TEMPORAL_ADDRESS, namespace: env.TEMPORAL_NAMESPACE },
        databaseUrl: env.STOCKTAKE_DATABASE_URL,
      });
      onTestFinished(() => client.close());
      return client;
    },
    /** Logs one action of many users, each with a count of their own, and notes them for `expectCommitted`. */
    async log(client, action: string) {
      for (let user = 1; user <= 30; user++) {
        client.log(`user${user}`, action, { count: user, detail: `${action} by ${user}` });
        logged.set(`user${user} ${action}`, user);
      }
      await client.flush({ timeoutMs: 300_000 });
    },
    /** Waits until the database's own view has exactly what was logged. */
    expectCommitted: () =>
      eventually(async () => {
        const totals =
          "SELECT user_name || ' ' || action AS pair, sum(count)::int FROM stocktake.counts GROUP BY 1";
        const rows = await sql(env.STOCKTAKE_DATABASE_URL, totals);
        expect(new Map(rows.map(({ pair, sum }) => [pair, sum]))).toEqual(logged);
      }),
  };
}
