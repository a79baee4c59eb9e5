import { setTimeout as sleep } from 'node:timers/promises';
import { ensureDatabase } from '../src/local/postgres.js';
import { putConfiguration, triggerConfiguration } from '../src/temporal/configurations.js';
import { addFilledBucket, createStore } from '../test/support/sharded-layout.js';
import { until, withFleet } from './service-fleet.js';
import { countActions, describeActions } from './support/actions.js';
import { type Bench, printResults, type Result, STOCKTAKE, timeCommand } from './support/index.js';
import { processorSeconds } from './support/usage.js';

const OBJECTS = 1000;
/** Temporal updates its lists after a workflow has ended. */
const AFTERMATH_MS = 1000;

/** What a small job asks of Temporal, when a schedule starts it and when `inventory run` does. */
export async function run(bench: Bench): Promise<void> {
  const jobs = Math.ceil(6 * bench.scale);
  const postgres = await bench.postgres({ fsync: false });
  const store = await createStore([postgres.url], 'cost', 1);
  await addFilledBucket(store, 'small', OBJECTS, 1);
  const env = {
    STOCKTAKE_SOURCE: store.url,
    STOCKTAKE_DATABASE_URL: await ensureDatabase(postgres.url, 'usage'),
  };

  await withFleet(bench, env, async ({ client, temporal, configuration }) => {
    /** The first job is left out, since the server loads its task queues and warms up. */
    async function measure(kind: string, runJob: (id: string) => Promise<unknown>): Promise<Result[]> {
      await runJob('0');
      await sleep(AFTERMATH_MS);
      const [since, before] = [new Date().toISOString(), processorSeconds(temporal.pid)];
      for (let job = 1; job <= jobs; job++) await runJob(`${job}`);
      await sleep(AFTERMATH_MS);
      const seconds = (processorSeconds(temporal.pid) - before) / jobs;
      const actions = await countActions(client, `StartTime >= "${since}"`);
      return [
        { measure: `${kind}: Temporal's processor time`, result: `${seconds.toFixed(2)} s` },
        { measure: `${kind}: billed actions`, result: describeActions(actions, jobs) },
      ];
    }

    for (let job = 0; job <= jobs; job++) await putConfiguration(client, 'small', configuration(`${job}`));
    const scheduled = await measure('A scheduled job', async (id) => {
      const { job } = await triggerConfiguration(client, 'small', id);
      const handle = client.workflow.getHandle(job);
      await until(() => sleep(1000).then(() => handle.result().then(Boolean, () => false)), 0);
    });
    const to = bench.tempDir();
    const byHand = await measure('inventory run', () =>
      timeCommand([...STOCKTAKE, 'inventory', 'run', '--bucket', 'small', '--to', to], {
        env: { ...env, TEMPORAL_ADDRESS: temporal.address },
      }),
    );
    printResults([...scheduled, ...byHand]);
  });
}
