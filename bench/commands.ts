// What every command, endpoint and library call costs on tiny input, where start-up and round trips are all.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AwsClient } from 'aws4fetch';
import { execa } from 'execa';
import { printTable } from '../src/cli/common/terminal.js';
import { stopTogether } from '../src/local/index.js';
import { sql } from '../test/support/sharded-layout.js';
import {
  COMMAND_LINES,
  configurationXml,
  httpClientCalls,
  libraryCalls,
  READING_PATHS,
} from './commands-list.js';
import { startCommand, startServe, useCounterServices } from './support/commands.js';
import { type Bench, STOCKTAKE, time } from './support/index.js';
import { processorSeconds } from './support/usage.js';

const ROUNDS = 3;
/** A server's processor time is counted in hundredths of a second, so one request would show none. */
const REQUESTS = 10;
const KEY = { accessKeyId: 'bench', secretAccessKey: 'made-up-secret' };

/** Times `work`, which does something `repeats` times and gives the processor seconds that this took us. */
type Measure = (name: string, work: () => Promise<number>, repeats?: number) => Promise<void>;

export async function run(bench: Bench): Promise<void> {
  const url = await useCounterServices(bench);
  const cwd = bench.tempDir();
  await prepareInput(url, cwd);

  const samples = new Map<string, number[][]>();
  const measure: Measure = async (name, work, repeats = 1) => {
    const before = bench.emulatedSeconds();
    const { seconds, value } = await time(work);
    const sample = [seconds, value, bench.emulatedSeconds() - before].map((total) => total / repeats);
    samples.set(name, [...(samples.get(name) ?? []), sample]);
  };
  const started = async <T extends { pid: number }>(name: string, start: () => Promise<T>): Promise<T> => {
    let running: T | undefined;
    await measure(`${name}, until ready`, async () => {
      running = await start();
      return processorSeconds(running.pid);
    });
    return running as T;
  };

  const worker = await started('worker', () => startCommand('worker'));
  const server = await started('serve', () => startServe());
  try {
    for (let round = 0; round < Math.ceil(ROUNDS * bench.scale); round++) {
      await measureCommands(measure, cwd);
      await measureEndpoints(measure, server);
      await measureLibrary(measure, cwd, server.url);
    }
  } finally {
    await stopTogether([worker, server]);
  }

  const median = (rows: number[][], column: number): number =>
    rows.map((row) => row[column] ?? 0).sort((a, b) => a - b)[rows.length >> 1] ?? 0;
  printTable(
    ['Median, in ms', 'Wall', 'Our processor', 'Emulated Temporal'],
    [...samples].map(([name, rows]) => [name, ...[0, 1, 2].map((at) => Math.round(median(rows, at) * 1000))]),
  );
}

async function prepareInput(url: string, cwd: string): Promise<void> {
  await sql(
    url,
    `CREATE TABLE objects AS SELECT bucket, 'a/' || n AS key, n AS size, md5(n::text) AS e_tag
     FROM (VALUES ('tiny', 10), ('slow', 10000)) AS buckets (bucket, rows), generate_series(1, rows) n`,
  );
  const settings = { source: 'table', sources: { table: { url, objects: 'SELECT * FROM objects' } }, ...KEY };
  process.env.STOCKTAKE_CONFIG = join(cwd, 'stocktake.yaml');
  writeFileSync(process.env.STOCKTAKE_CONFIG, JSON.stringify(settings));
  writeFileSync(join(cwd, 'actions.csv'), 'time,user,action\n2025-01-01,bob,login\n');
}

async function measureCommands(measure: Measure, cwd: string): Promise<void> {
  const processorOf = async (command: string[], env = {}): Promise<number> => {
    // The second line of `times` is the user and system time of the shell's children.
    const { stdout } = await execa('sh', ['-c', '"$@" >/dev/null && times', 'sh', ...command], { cwd, env });
    const times = [...stdout.matchAll(/(\d+)m([\d.]+)s/g)].slice(2);
    return times.reduce((sum, [, minutes, seconds]) => sum + 60 * Number(minutes) + Number(seconds), 0);
  };
  await measure('node, doing nothing', () => processorOf([process.execPath, '-e', '']));
  for (const entry of ['index', 'http']) {
    const client = new URL(`../dist/client/${entry}.js`, import.meta.url);
    await measure(`node, importing client/${entry}`, () =>
      processorOf([process.execPath, '-e', `import(${JSON.stringify(client)})`]),
    );
  }
  for (const [name, flags = '', env] of COMMAND_LINES) {
    const args = `${name.replace(/,.*/, '')} ${flags}`.trim().split(' ');
    await measure(name, () => processorOf([...STOCKTAKE, ...args], env));
  }
}

async function measureEndpoints(measure: Measure, server: { url: string; pid: number }): Promise<void> {
  const aws = new AwsClient({ ...KEY, service: 's3', retries: 0 });
  async function request(name: string, path: string, init: RequestInit = {}, repeats = REQUESTS) {
    const send = path.includes('?inventory') ? aws.fetch.bind(aws) : fetch;
    const work = async (): Promise<number> => {
      const before = processorSeconds(server.pid);
      for (let count = 0; count < repeats; count++) {
        const response = await send(server.url + path, init);
        const body = await response.text();
        if (!response.ok) throw new Error(`${name} answered ${response.status}: ${body}`);
      }
      return processorSeconds(server.pid) - before;
    };
    await measure(name, work, repeats);
  }
  const headers = { 'Content-Type': 'application/json' };
  const events = { method: 'POST', headers, body: '{"user":"ann","action":"login"}' };
  await request('POST /v1/events', '/v1/events', events);
  await request('POST /v1/events?wait=false', '/v1/events?wait=false', events);
  const [{ job }] = (await (await fetch(`${server.url}/v1/jobs?bucket=tiny`)).json()) as [{ job: string }];
  for (const path of [...READING_PATHS, `/v1/job?job=${job}`])
    await request(`GET ${path.replace(/\?.*/, '')}`, path);
  const path = '/tiny?inventory&id=aws';
  await request('AWS put', path, { method: 'PUT', body: configurationXml('aws') }, 1);
  await request('AWS get', path);
  await request('AWS list', '/tiny?inventory');
  await request('AWS delete', path, { method: 'DELETE' }, 1);
}

async function measureLibrary(measure: Measure, cwd: string, url: string): Promise<void> {
  for (const [name, call] of [...libraryCalls(join(cwd, 'library')), ...httpClientCalls(url)]) {
    await measure(name, async () => {
      const before = process.cpuUsage();
      await call();
      const { user, system } = process.cpuUsage(before);
      return (user + system) / 1e6;
    });
  }
}
