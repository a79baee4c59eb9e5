// The files of examples/monitoring, on a real Prometheus that scrapes a real worker and server.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { openInventory } from '../../src/client/inventory.js';
import { startProcess } from '../../src/local/process.js';
import { createS3Client } from '../../src/storage/s3-client.js';
import { FILES, FILES_TABLE, openApp } from '../support/app.js';
import {
  createBucket,
  createDatabase,
  createNamespace,
  eventually,
  PROJECT,
  reservePort,
  s3Env,
  stocktake,
  tempDir,
} from '../support/index.js';
import { sql } from '../support/sharded-store.js';
import { ensureTool } from '../support/tools.js';
import { configurationOf, startJob } from '../workers/service/support.js';

const FOLDER = join(PROJECT, 'examples/monitoring');
const [READ_TOKEN, EVENTS_TOKEN] = ['a-token-for-reading', 'a-token-for-sending'];
const read = (name) => readFileSync(join(FOLDER, name), 'utf8');

test('promtool accepts the rules, and each fires when it should', async () => {
  const promtool = await ensureTool('promtool');
  await execa(promtool, ['check', 'rules', join(FOLDER, 'alerts.yml')]);
  const { stdout } = await execa(promtool, ['test', 'rules', join(PROJECT, 'test/examples/alerts.test.yml')]);
  expect(stdout).toContain('SUCCESS');
});

async function startPrometheus(workerPort, serverPort) {
  const [cwd, port] = [tempDir(), await reservePort()];
  cpSync(FOLDER, cwd, { recursive: true });
  writeFileSync(join(cwd, 'read-token'), READ_TOKEN);
  const settings = read('prometheus.yml')
    .replace(':9464"', `:${workerPort}"`)
    .replace(':8080"', `:${serverPort}"`);
  writeFileSync(
    join(cwd, 'prometheus.yml'),
    `${settings}global: { scrape_interval: 4s, evaluation_interval: 1s }`,
  );
  const prometheus = await startProcess({
    name: 'Prometheus',
    command: [
      await ensureTool('prometheus'),
      '--config.file=prometheus.yml',
      '--storage.tsdb.path=data',
      `--web.listen-address=127.0.0.1:${port}`,
    ],
    cwd,
    stopSignal: 'SIGKILL',
    isReady: (output) => output.includes('Server is ready'),
  });
  onTestFinished(() => prometheus.stop());
  return async (query) => {
    const answer = await (
      await fetch(`http://127.0.0.1:${port}/api/v1/query?${new URLSearchParams({ query })}`)
    ).json();
    expect(answer, query).toMatchObject({ status: 'success' });
    return answer.data.result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }));
  };
}

test('every panel shows what happened, and a configuration that vanishes raises its alert', async () => {
  const [namespace, database, bucket, workerPort, serverPort] = await Promise.all([
    createNamespace(),
    createDatabase(),
    createBucket(),
    reservePort(),
    reservePort(),
  ]);
  await sql(database, FILES_TABLE);
  const app = openApp(await createS3Client(), (text, values) => sql(database, text, values), bucket);
  await Promise.all([app.add('a', 'b'), app.insert('lost')]);
  const cwd = tempDir();
  writeFileSync(
    join(cwd, 'stocktake.yaml'),
    JSON.stringify({ source: 'app', sources: { app: { url: database, objects: FILES } } }),
  );
  const env = {
    ...namespace,
    ...s3Env(),
    STOCKTAKE_READ_TOKEN: READ_TOKEN,
    STOCKTAKE_EVENTS_TOKEN: EVENTS_TOKEN,
  };
  for (const words of [`worker --port ${workerPort}`, `serve --port ${serverPort}`]) {
    const child = stocktake(words.split(' '), { env, cwd });
    onTestFinished(() => void child.kill('SIGKILL'));
  }
  Object.assign(process.env, namespace);
  const inventory = openInventory();
  onTestFinished(inventory.close);

  const reports = tempDir();
  const Reconcile = { With: `s3://${bucket}`, Grace: '0s', Force: true };
  // It falls due on two days that are far off and 48 hours apart.
  const Schedule = { Cron: '0 0 0 1,3 1 * 2099' };
  const [query] = await Promise.all([
    startPrometheus(workerPort, serverPort),
    startJob(inventory, 'files', configurationOf('report', reports, { IsEnabled: true, Schedule })),
    startJob(inventory, 'files', configurationOf('orphans', reports, { Reconcile })),
    startJob(inventory, 'files', configurationOf('broken', reports, { Source: 'unknown' })),
    inventory.configurations.put('files', configurationOf('doomed', reports, { IsEnabled: true, Schedule })),
  ]);
  const server = `http://127.0.0.1:${serverPort}`;
  await eventually(async () => expect((await fetch(`${server}/metrics`)).status).toBe(401));
  await eventually(async () => {
    const headers = {
      authorization: `Bearer ${EVENTS_TOKEN}`,
      'content-type': 'application/json',
      'idempotency-key': 'one',
    };
    const body = JSON.stringify([{ user: 'ann', action: 'login', count: 3 }]);
    expect((await fetch(`${server}/v1/events`, { method: 'POST', headers, body })).status).toBe(200);
  });
  const expectSeries = (expr, series) =>
    eventually(async () => expect(await query(expr), expr).toMatchObject(series), 500);
  await expectSeries('stocktake:configuration_enabled:max{id="doomed"}', [{ value: 1 }]);
  await inventory.configurations.delete('files', 'doomed');
  await expectSeries('stocktake_reconcile_objects{kind="matched"}', [{ value: 2 }]);
  await expectSeries('stocktake_report_objects', [{ value: 3 }]);

  // At this rate the job runs for over an hour.
  await sql(database, "INSERT INTO files (path) SELECT 'more/' || n FROM generate_series(1, 5000) n");
  await startJob(inventory, 'files', configurationOf('slow', reports, { RowsPerSecond: 1 }));

  const above0 = expect.toSatisfy((value) => value > 0);
  const some = (series) => expect.arrayContaining([expect.objectContaining(series)]);
  const ofBothProcesses = [{ value: above0 }, { value: above0 }];
  const expected = {
    'Enabled configurations': [{ value: 1 }],
    'Last run failed': [{ value: 1 }],
    'On hold after a loss': [{ value: 0 }],
    'Processes down': [{ value: 0 }],
    'Time since the last success': some({ id: 'report', value: above0 }),
    'Enabled within a day, and now gone': [{ id: 'doomed' }],
    'Objects in the newest report (top 20)': [{ id: 'report', value: 3 }],
    'Bytes in the newest report (top 20)': [{ id: 'report', value: 12 }],
    'Running jobs': some({ state: 'Copy', value: 1 }),
    'Objects read by running jobs': [{ id: 'slow' }],
    'Faults found by reconciliations': some({ kind: 'missing', value: 1 }),
    'Events through the server': some({ outcome: 'dropped', value: 0 }),
    'Events waiting in the server': [{ value: 0 }],
    "The server's answers": some({ status: '200', value: above0 }),
    'Processor cores in use': ofBothProcesses,
    Memory: ofBothProcesses,
    'Event loop delay, 99th percentile': ofBothProcesses,
  };
  const { panels } = JSON.parse(read('grafana.json'));
  expect(panels.map(({ title }) => title)).toEqual(Object.keys(expected));
  for (const { title, targets } of panels)
    for (const { expr } of targets)
      await expectSeries(
        expr.replaceAll('$bucket', '.+').replace('$__rate_interval', '10m'),
        expected[title],
      );

  await expectSeries('stocktake_server_events_total{outcome="delivered"} >= 3', [{}]);
  await expectSeries('stocktake_configuration_interval_seconds{id="report"}', [{ value: 2 * 86_400 }]);
  await expectSeries('ALERTS{alertname="ConfigurationsVanished"}', [{}]);
  await expectSeries('ALERTS{alertname="InventoryFailed"}', [{ id: 'broken', alertstate: 'firing' }]);
  // A rule that names a metric which nothing gives would stay quiet for ever.
  for (const { expr } of parse(read('alerts.yml')).groups.flatMap(({ rules }) => rules)) {
    await query(expr);
    for (const [name] of expr.matchAll(/\b(up|stocktake[_:][\w:]+)(\{.*?\})?/g))
      await expectSeries(`count(${name})`, [{}]);
  }
});
