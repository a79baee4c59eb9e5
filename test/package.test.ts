// The package as users get it. It runs after all other tests, because packing rebuilds dist.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import {
  ensureDatabase,
  startPostgres,
  startTemporal,
  startTogether,
  stopTogether,
} from '../src/local/index.js';
import { startProcess } from '../src/local/process.js';
import { serve } from './server/support.js';
import { tempDir } from './support/command.js';
import { isolatedEnv, PROJECT } from './support/environment.js';
import { reservePort } from './support/ports.js';
import { readReport } from './support/read-report.js';
import { addFilledBucket, createStore } from './support/sharded-layout.js';
import { storedKeys } from './support/sharded-store.js';

const APP = `
  import { createClient } from 'stocktake/client';
  const stocktake = createClient<'login'>();
  stocktake.log('ann', 'login');
  // @ts-expect-error The app has no such action.
  void (() => stocktake.log('ann', 'logn'));
  stocktake.close().then(() => console.log(stocktake.stats().delivered));`;
let servers, store, keys, env;

beforeAll(async () => {
  servers = await startTogether([
    startPostgres({ dir: tempDir(), settings: { fsync: false } }),
    startTemporal({ dir: tempDir(), port: await reservePort() }),
  ]);
  const [postgres, temporal] = servers;
  store = await createStore([postgres.url], 'store', 2);
  keys = await storedKeys(store, await addFilledBucket(store, 'media', 100, 4));
  // `npm test` passes on variables that would point the inner npm back at this project.
  const outer = Object.entries(isolatedEnv()).filter(
    ([name]) => !/^npm_(?!config_(registry|cache|.*proxy))/.test(name),
  );
  env = {
    ...Object.fromEntries(outer),
    TEMPORAL_ADDRESS: temporal.address,
    STOCKTAKE_DATA_DIR: tempDir(),
    STOCKTAKE_DATABASE_URL: await ensureDatabase(postgres.url, 'reporting'),
  };
});
afterAll(() => stopTogether(servers));

async function packed() {
  const folder = tempDir();
  const { stdout } = await execa('npm', ['pack', '--silent', '--pack-destination', folder], { cwd: PROJECT });
  return join(folder, stdout.split('\n').at(-1));
}

test.concurrent('stocktake-client is small, and needs Temporal only for its main entry', async () => {
  const cwd = tempDir();
  const run = (program, ...args) => execa(program, args, { cwd, env, extendEnv: false });
  const install = (name) => run('npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', name);
  const packing = ['run', '--silent', 'pack:client', '--', '--pack-destination', cwd, '--json'];
  const [{ filename, unpackedSize }] = JSON.parse((await execa('npm', packing, { cwd: PROJECT })).stdout);
  writeFileSync(join(cwd, 'package.json'), '{ "private": true }');
  await install(`./${filename}`);
  const installed = readdirSync(join(cwd, 'node_modules'), { withFileTypes: true });
  expect(installed.filter((entry) => entry.isDirectory() && entry.name[0] !== '@')).toHaveLength(1);
  expect(unpackedSize).toBeLessThan(700_000);
  expect(readFileSync(join(cwd, 'node_modules/stocktake-client/README.md'), 'utf8')).not.toMatch(
    /\]\((?!#|https:)/,
  );

  async function expectAppsToCount(entry, ...flags) {
    for (const name of ['app.mts', 'app.cts'])
      writeFileSync(join(cwd, name), APP.replace('stocktake/client', entry));
    await run(
      join(PROJECT, 'node_modules/.bin/tsc'),
      '--strict',
      '--module',
      'node16',
      ...flags,
      'app.mts',
      'app.cts',
    );
    for (const name of ['app.mjs', 'app.cjs'])
      expect(await run(process.execPath, name)).toMatchObject({ stdout: '1', stderr: '' });
  }

  const server = await serve({ TEMPORAL_ADDRESS: env.TEMPORAL_ADDRESS });
  env.STOCKTAKE_URL = server.url;
  await expectAppsToCount('stocktake-client/http').finally(server.close);
  for (const load of ['require', 'import'])
    await expect(run(process.execPath, '-e', `${load}('stocktake-client')`)).rejects.toThrow(
      'npm install @temporalio/client',
    );
  await install(`@temporalio/client@${manifest.dependencies['@temporalio/client']}`);
  await expectAppsToCount('stocktake-client', '--skipLibCheck');
});

test.concurrent.each([
  ['npm pack', packed],
  ['a git URL', () => `git+${pathToFileURL(PROJECT)}`],
])('installed from %s, it makes a report, serves the dashboard and counts', async (_, specify) => {
  const cwd = tempDir();
  const run = (program, ...args) => execa(program, args, { cwd, env, extendEnv: false });
  writeFileSync(join(cwd, 'package.json'), '{ "private": true }');
  await run('npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', await specify());

  const { stdout, stderr } = await run(
    'npx',
    '--no',
    'stocktake',
    'inventory',
    'run',
    '--source',
    store.url,
    '--json',
  );
  expect((await readReport(JSON.parse(stdout).manifest)).keys).toEqual(keys);
  expect(stderr).not.toMatch(/warning|\n\s+at /i);

  const port = await reservePort();
  const command = [
    process.execPath,
    join(cwd, 'node_modules/.bin/stocktake'),
    'serve',
    '--port',
    String(port),
  ];
  const server = await startProcess({
    name: 'The server',
    command,
    cwd,
    env,
    isReady: (output) => output.includes('is ready'),
  });
  try {
    const get = (path) => fetch(new URL(path, `http://127.0.0.1:${port}`));
    const [, script] = /<script[^>]* src="([^"]+)"/.exec(await (await get('/')).text());
    expect((await get(script)).headers.get('content-type')).toContain('javascript');
    expect((await get('/v1/counts')).status).toBe(200);
  } finally {
    await server.stop();
  }

  for (const name of ['app.mts', 'app.cts']) writeFileSync(join(cwd, name), APP);
  await run(
    join(PROJECT, 'node_modules/.bin/tsc'),
    '--strict',
    '--module',
    'node16',
    '--skipLibCheck',
    'app.mts',
    'app.cts',
  );
  for (const name of ['app.mjs', 'app.cjs'])
    expect(await run(process.execPath, name)).toMatchObject({ stdout: '1', stderr: '' });
});
