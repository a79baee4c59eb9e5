import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { Connection } from '@temporalio/client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { applyDevDefaults } from '../../src/cli/dev-defaults.js';
import { runningDevEnv } from '../../src/local/index.js';
import { openStorage } from '../../src/storage/open.js';
import { eventually, listen, reservePort, stocktake, tempDir } from '../support/index.js';
import { sql } from '../support/sharded-store.js';

const IPV4_LOOPBACK = '0100007F';
const IPV6_LOOPBACK = '00000000000000000000000001000000';

async function startDev(dataDir: string, flags: string[]) {
  // In a process group of its own, as a terminal would run it.
  const dev = stocktake(['dev', '--json', ...flags], {
    env: { STOCKTAKE_DATA_DIR: dataDir },
    detached: true,
  });
  onTestFinished(() => void dev.kill('SIGKILL'));
  const [output] = await Promise.race([
    once(dev.stdout, 'data'),
    dev.then(({ stderr }) => expect.unreachable(stderr)),
  ]);
  return { dev, pid: dev.pid as number, summary: JSON.parse(output) };
}

/** Empty once the process has ended. */
function proc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}

function descendants(pid: number): number[] {
  const children = (proc(`${pid}/task/${pid}/children`).match(/\d+/g) ?? []).map(Number);
  return children.flatMap((child) => [child, ...descendants(child)]);
}

const stillRunning = (pids: number[]) => pids.map((pid) => proc(`${pid}/cmdline`)).filter(Boolean);

/** The addresses on which the processes listen, as the kernel writes them. */
function listeningAddresses(pids: number[]): Set<string | undefined> {
  const sockets = pids.flatMap((pid) =>
    (existsSync(`/proc/${pid}`) ? readdirSync(`/proc/${pid}/fdinfo`) : []).map(
      (fd) => /ino:\s*(\d+)/.exec(proc(`${pid}/fdinfo/${fd}`))?.[1],
    ),
  );
  const rows = (proc('net/tcp') + proc('net/tcp6')).split('\n').map((line) => line.trim().split(/\s+/));
  return new Set(
    rows.filter((row) => row[3] === '0A' && sockets.includes(row[9])).map((row) => row[1]?.split(':')[0]),
  );
}

async function envAfterDefaults(given: Record<string, string>) {
  const before = process.env;
  process.env = { ...before, ...given };
  try {
    await applyDevDefaults();
    return Object.fromEntries(
      Object.entries(process.env).filter(([name, value]) => value !== (given[name] ?? before[name])),
    );
  } finally {
    process.env = before;
  }
}

test.skipIf(process.platform !== 'linux')(
  'dev runs everything privately, keeps its data and ports, and leaves nothing after kill -9 or Ctrl-C',
  async () => {
    const home = tempDir();
    chmodSync(home, 0o700);
    const dataDir = join(home, "it's data");
    const flags: string[] = [];
    for (const flag of ['--port', '--ui-port', '--serve-port']) flags.push(flag, String(await reservePort()));

    const first = await startDev(dataDir, flags);
    const env = await runningDevEnv(dataDir);
    if (!env) return expect.unreachable('dev is not found');
    const database = new URL(env.STOCKTAKE_DATABASE_URL);
    await sql(database.href, "CREATE TABLE kept AS SELECT 'é' AS text");
    expect(await sql(database.href, 'SHOW server_encoding')).toEqual([{ server_encoding: 'UTF8' }]);
    await expect(sql(database.href.replace(database.password, 'wrong'), '')).rejects.toThrow('password');
    expect((await fetch(first.summary.services['Temporal UI'])).status).toBe(200);
    expect(await (await fetch(`${first.summary.services.serve}/v1/counts`)).json()).toEqual([
      { count: 0, users: 0 },
    ]);

    expect(JSON.stringify(first.summary)).not.toContain(database.password);
    expect(
      [home, first.summary.envFile, first.summary.s3EnvFile].map((path) => statSync(path).mode & 0o077),
    ).toEqual([0, 0, 0]);
    const firstProcesses = descendants(first.pid);
    expect([...listeningAddresses(firstProcesses)].filter((address) => address !== IPV6_LOOPBACK)).toEqual([
      IPV4_LOOPBACK,
    ]);

    const here = { STOCKTAKE_DATA_DIR: dataDir };
    expect(await envAfterDefaults(here)).toEqual(env);
    expect(await envAfterDefaults({ ...here, TEMPORAL_ADDRESS: 'own.example:7233' })).toEqual({});
    expect(await envAfterDefaults({ ...here, STOCKTAKE_DATABASE_URL: 'postgres://own.example/' })).toEqual({
      TEMPORAL_ADDRESS: env.TEMPORAL_ADDRESS,
    });
    expect(await stocktake(['counters', 'show', '--json'], { env: here })).toMatchObject({ exitCode: 0 });
    const rival = await stocktake(['dev', ...flags], { env: here });
    expect(rival).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('already running') });

    onTestFinished(() => void vi.unstubAllEnvs());
    for (const [name, value] of Object.entries(parseEnv(readFileSync(first.summary.s3EnvFile, 'utf8'))))
      vi.stubEnv(name, value);
    await (await openStorage({ url: 's3://staging' })).put('kept', Buffer.from('x'));
    const temporal = Connection.lazy({ address: env.TEMPORAL_ADDRESS });
    onTestFinished(() => temporal.close());
    const describeNamespace = () => temporal.workflowService.describeNamespace({ namespace: 'default' });
    const namespaceId = (await describeNamespace()).namespaceInfo?.id;

    first.dev.kill('SIGKILL');
    await first.dev;
    expect(await runningDevEnv(dataDir)).toBeUndefined();
    await eventually(() => expect(stillRunning(firstProcesses)).toEqual([]));

    const second = await startDev(dataDir, flags);
    expect(second.summary).toEqual(first.summary);
    expect(await sql(database.href, 'TABLE kept')).toEqual([{ text: 'é' }]);
    expect(await (await openStorage({ url: 's3://staging' })).list('')).toEqual(['kept']);
    expect((await eventually(describeNamespace)).namespaceInfo?.id).toBe(namespaceId);

    const secondProcesses = descendants(second.pid);
    process.kill(-second.pid, 'SIGINT');
    expect(await second.dev).toMatchObject({
      exitCode: 0,
      stderr: expect.stringMatching(/^Starting .*\nStopping\.\.\.$/),
    });
    await eventually(() => expect(stillRunning(secondProcesses)).toEqual([]));
    expect(await runningDevEnv(dataDir)).toBeUndefined();
  },
);

test('dev names a port that is taken, and starts nothing', async () => {
  const server = createServer();
  const [, port] = (await listen(server)).split(':');
  onTestFinished(() => void server.close());
  const result = await stocktake(['dev', '--port', port]);
  expect(result).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(`cannot use port ${port}`) });
});
