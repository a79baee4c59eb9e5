import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { createPool } from '../../src/database/pool.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { createTemporalTransport } from '../../src/temporal/transport.js';
import { EPOCH_BYTES } from '../../src/workflows/counters-protocol.js';
import { eventually } from '../support/index.js';
import { batchOf, createCountersEnv, startWorker } from './support.js';

test('a full intake commits without waiting for its slice, and ends, so that no worker holds its parcels', async () => {
  const env = { ...(await createCountersEnv()), STOCKTAKE_SLICE_SECONDS: '86400' };
  const temporal = {
    namespace: env.TEMPORAL_NAMESPACE,
    connectionOptions: { address: env.TEMPORAL_ADDRESS },
  };
  const [worker, client] = await Promise.all([startWorker(env), connectTemporal(temporal)]);
  const [transport, pool] = [createTemporalTransport(temporal), createPool(env.STOCKTAKE_DATABASE_URL)];
  onTestFinished(async () => {
    await Promise.all([worker.stop('SIGKILL'), transport.close(), client.connection.close(), pool.end()]);
  });

  // Random bytes do not compress, so the tenth parcel fills the intake.
  const users = Array.from({ length: Math.ceil(EPOCH_BYTES / 9.7 / 750) }, () =>
    randomBytes(750).toString('base64'),
  );
  for (let sent = 0; sent < 10; sent++)
    await transport.send([batchOf(users.map((user) => ({ user, action: 'a' })))]);

  await eventually(async () => {
    expect(
      await client.workflow.count("WorkflowType = 'intake' AND ExecutionStatus = 'Completed'"),
    ).toMatchObject({ count: 1 });
  }, 1000);
  const { rows } = await pool.query('SELECT sum(count)::int FROM stocktake.counts');
  expect(rows).toEqual([{ sum: 10 * users.length }]);

  // Temporal Cloud bills each of these. Only the first and the last parcel may cause any.
  for await (const { workflowId } of client.workflow.list({ query: "WorkflowType = 'intake'" })) {
    const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
    expect(events.filter((event) => event.timerStartedEventAttributes).length).toBeLessThanOrEqual(1);
    expect(events.filter((event) => event.markerRecordedEventAttributes)).toHaveLength(3);
  }
});
