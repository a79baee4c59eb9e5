import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '../src/client/index.js';
import { connectTemporal } from '../src/temporal/connect.js';
import { until } from './service-fleet.js';
import { type Actions, countActions, describeActions, totalOf } from './support/actions.js';
import { startCommand, useCounterServices } from './support/commands.js';
import { type Bench, printResults, type Result } from './support/index.js';

/** Time runs faster here. By default an app sends 200 signals in a slice of 600 seconds. */
const SLICE_SECONDS = 20;
const SIGNALS_A_SLICE = 200;
const SLICES_A_DAY = 144;
const TARGET = 1.3;

/** The actions that Temporal Cloud would bill for counters, from the histories of every workflow that ran. */
export async function run(bench: Bench): Promise<void> {
  await useCounterServices(bench);
  process.env.STOCKTAKE_SLICE_SECONDS = `${SLICE_SECONDS}`;
  const worker = await startCommand('worker', '--role', 'counters');
  const client = await connectTemporal();
  const signals = Math.ceil(SIGNALS_A_SLICE * bench.scale);
  const loads = [
    await send('One app at its default pace', 1, signals),
    await send('10 apps, each for a tenth of a slice', 10, Math.ceil(signals / 10)),
    await send('A script that sends once', 1, 1),
  ];
  const running = 'WorkflowType = "intake" AND ExecutionStatus = "Running"';
  await sleep(1000);
  await until(async () => (await client.workflow.count(running)).count === 0, 1000);

  const collections = 'WorkflowType = "collectSlice" AND ExecutionStatus = "Completed"';
  const slices = (await client.workflow.count(collections)).count;
  const collecting = await countActions(client, collections);
  const results: Result[] = [];
  for (const { name, query } of loads) {
    const actions = await countActions(client, query);
    results.push(perSignal(name, actions, totalOf(collecting) / slices));
  }
  await Promise.all([worker.stop(), client.connection.close()]);
  printResults([
    ...results,
    { measure: 'An idle day', result: describeActions(collecting, slices / SLICES_A_DAY) },
  ]);
}

/** Gives the query that finds these apps' intakes. */
async function send(name: string, apps: number, signals: number): Promise<{ name: string; query: string }> {
  const since = new Date().toISOString();
  async function runApp(): Promise<void> {
    const app = createClient();
    for (let signal = 0; signal < signals; signal++) {
      app.log(`user-${signal}`, 'view');
      await Promise.all([app.flush(), sleep((SLICE_SECONDS * 1000) / SIGNALS_A_SLICE)]);
    }
    await app.close();
  }
  await Promise.all(Array.from({ length: apps }, runApp));
  return {
    name,
    query: `WorkflowType = "intake" AND StartTime BETWEEN "${since}" AND "${new Date().toISOString()}"`,
  };
}

/** Each load is charged with the collection of one slice, which runs whether or not anything is sent. */
function perSignal(name: string, actions: Actions, collection: number): Result {
  const measure = `${name}: actions a signal`;
  if (actions.signals === 1) return { measure, result: describeActions(actions, 1) };
  const all = (totalOf(actions) + collection) / actions.signals;
  const result = `${describeActions(actions, actions.signals)}; with its slice's collection, ${all.toFixed(2)}`;
  return { measure, result, target: `${TARGET}`, met: all <= TARGET };
}
