// Long-running programs for benchmarks. The caller stops them.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { choosePort, isListening, LOOPBACK } from '../../src/local/ports.js';
import { type RunningProcess, type Service, startProcess } from '../../src/local/process.js';
import type { Bench } from './bench.js';
import { STOCKTAKE } from './measure.js';

/** Starts what the counters need, and names it in this process's environment. */
export async function useCounterServices(bench: Bench, settings?: Record<string, string>): Promise<string> {
  const [temporal, postgres, memcached] = await Promise.all([
    bench.temporal(),
    bench.postgres(settings),
    bench.memcached(),
  ]);
  Object.assign(process.env, {
    TEMPORAL_ADDRESS: temporal.address,
    STOCKTAKE_DATABASE_URL: postgres.url,
    STOCKTAKE_MEMCACHED: memcached.address,
  });
  return postgres.url;
}

/** `stocktake worker` or `stocktake serve`, with this process's environment. */
export function startCommand(...args: string[]): Promise<RunningProcess> {
  return startProcess({
    name: `stocktake ${args[0]}`,
    command: [...STOCKTAKE, ...args],
    env: process.env,
    isReady: (output) => /The (worker|server) is ready/.test(output),
  });
}

export async function startServe(...args: string[]): Promise<RunningProcess & { url: string }> {
  const port = await choosePort('The server');
  return {
    ...(await startCommand('serve', '--port', `${port}`, ...args)),
    url: `http://${LOOPBACK}:${port}`,
  };
}

/** The statsd daemon. It never flushes here, and stores nothing. */
export async function startStatsd(bench: Bench): Promise<Service & { linesReceived(): Promise<number> }> {
  const [port, adminPort] = [await choosePort('statsd'), await choosePort('statsd')];
  const config = join(bench.tempDir(), 'statsd.json');
  const settings = { port, address: LOOPBACK, mgmt_port: adminPort, mgmt_address: LOOPBACK };
  writeFileSync(
    config,
    JSON.stringify({ ...settings, flushInterval: 3_600_000, backends: ['./backends/console'] }),
  );
  const daemon = await startProcess({
    name: 'statsd',
    command: [process.execPath, createRequire(import.meta.url).resolve('statsd/stats.js'), config],
    stopSignal: 'SIGKILL',
    isReady: () => isListening(adminPort),
  });
  async function linesReceived(): Promise<number> {
    const counters = await text(connect(adminPort, LOOPBACK).end('counters\n'));
    return Number(/metrics_received': (\d+)/.exec(counters)?.[1]);
  }
  return { ...daemon, port, linesReceived };
}
