import pMap from 'p-map';
import { ensureDatabase } from '../src/local/postgres.js';
import { putConfiguration, triggerConfiguration } from '../src/temporal/configurations.js';
import { listJobs } from '../src/temporal/jobs.js';
import { addFilledBucket, createStore } from '../test/support/sharded-layout.js';
import { until, withFleet } from './service-fleet.js';
import { type Bench, printResults, time } from './support/index.js';
import { processorSeconds } from './support/usage.js';

const OBJECTS = 1000;

/** Many configurations of small buckets, triggered together. Each bucket is one chunk, as small ones are. */
export async function run(bench: Bench): Promise<void> {
  const buckets = Array.from({ length: Math.ceil(100 * bench.scale) }, (_, index) => `bucket-${index}`);
  const postgres = await bench.postgres({ fsync: false });
  const store = await createStore([postgres.url], 'many', 1);
  for (const bucket of buckets) await addFilledBucket(store, bucket, OBJECTS, 1);
  const env = {
    STOCKTAKE_SOURCE: store.url,
    STOCKTAKE_DATABASE_URL: await ensureDatabase(postgres.url, 'usage'),
  };

  await withFleet(bench, env, async ({ client, worker, configuration }) => {
    await pMap(buckets, (bucket) => putConfiguration(client, bucket, configuration('daily')), {
      concurrency: 8,
    });
    const before = { emulated: bench.emulatedSeconds(), worker: processorSeconds(worker.pid) };
    const { seconds } = await time(async () => {
      await pMap(buckets, (bucket) => triggerConfiguration(client, bucket, 'daily'), { concurrency: 16 });
      const ended = 'WorkflowType = "inventory" AND ExecutionStatus != "Running"';
      await until(async () => (await client.workflow.count(ended)).count === buckets.length, 500);
    });
    const emulated = bench.emulatedSeconds() - before.emulated;
    const workerSeconds = processorSeconds(worker.pid) - before.worker;

    const jobs = await listJobs(client, { limit: Infinity });
    const whole = jobs.filter(({ state, objects }) => state === 'Done' && objects === OBJECTS).length;
    let activities = 0;
    for (const { job } of jobs) {
      const { events } = await client.workflow.getHandle(job).fetchHistory();
      activities += events?.filter((event) => event.activityTaskScheduledEventAttributes).length ?? 0;
    }
    printResults([
      {
        measure: 'Whole reports',
        result: `${whole}`,
        target: `${buckets.length}`,
        met: whole === buckets.length,
      },
      {
        measure: 'Total time',
        result: `${seconds.toFixed(1)} s (emulated servers: ${emulated.toFixed(1)} s)`,
      },
      { measure: "The worker's processor time", result: `${workerSeconds.toFixed(1)} s` },
      { measure: 'Activities a job, besides local ones', result: (activities / jobs.length).toFixed(1) },
    ]);
  });
}
