// Signals that come at awkward moments, and where steps run. The workflow and Temporal are real; the steps are stand-ins that wait for
// the test, so that each moment can be hit every time.
import { Context } from '@temporalio/activity';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { buildJob } from '../../../src/inventory/job/build.js';
import { WORKFLOW_BUNDLE } from '../../../src/workers/worker.js';
import { watchTemporal } from '../../support/history.js';
import { createNamespace, eventually } from '../../support/index.js';

let env, temporal, connection;
beforeAll(async () => {
  env = await createNamespace();
  temporal = await watchTemporal(env);
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  connection = await NativeConnection.connect({ address: env.TEMPORAL_ADDRESS });
});
afterAll(() => Promise.all([temporal.close(), connection.close()]));

/** A step that goes on until the test lets it end, whether or not it has been cancelled. */
function heldStep(result: object) {
  const calls: { signal: AbortSignal; end(): void }[] = [];
  async function run() {
    const context = Context.current();
    const beating = setInterval(() => context.heartbeat(), 100);
    await new Promise((end) => calls.push({ signal: context.cancellationSignal, end }));
    clearInterval(beating);
    return result;
  }
  async function call(index: number) {
    await eventually(() => expect(calls.length).toBeGreaterThan(index));
    return calls[index];
  }
  return { run, call };
}

const COPIED = { receipt: 'receipt', objects: 0, files: 0, bytes: 0, advanced: true };

async function withJob(name: string, steps: object, steer, input = {}) {
  const job = buildJob({ source: 'test', bucket: 'media', destination: { url: '/' }, concurrency: 1 });
  const round = (shards: number[]) => ({ key: 'round', number: 1, shards, more: false, rows: 0 });
  const activities = {
    planJob: async () => ({ run: { job, facts: {} }, round: round([0, 0]) }),
    planRound: async () => round([0]),
    copyGroup: async () => COPIED,
    clearRun: async () => {},
    ...steps,
  };
  const worker = await Worker.create({
    connection,
    namespace: env.TEMPORAL_NAMESPACE,
    taskQueue: name,
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    activities,
    maxHeartbeatThrottleInterval: 200,
  });
  const queues = { copy: name, transfer: name, steps: name };
  const args = [{ job, queues, heartbeatSeconds: 300, waitSeconds: 1, ...input }];
  await worker.runUntil(async () =>
    steer(await temporal.client.workflow.start('inventory', { workflowId: name, taskQueue: name, args })),
  );
}

test('a job that is cancelled while its manifest is being written gets no checksum', async () => {
  const [manifest, publishReport, clearRun] = [heldStep({ result: {}, md5: '' }), vi.fn(), vi.fn()];
  await withJob('cancelled', { writeManifest: manifest.run, publishReport, clearRun }, async (handle) => {
    const writing = await manifest.call(0);
    await handle.cancel();
    await eventually(() => expect(writing.signal.aborted).toBe(true));
    writing.end();
    await expect(handle.result()).rejects.toThrow('cancelled');
  });
  expect(publishReport).not.toHaveBeenCalled();
  expect(clearRun).toHaveBeenCalledWith(expect.anything(), false);
});

test('after a pause that was lifted at once, the next pause still stops the reader', async () => {
  const copy = heldStep(COPIED);
  await withJob('paused', { copyGroup: copy.run }, async (handle) => {
    const first = await copy.call(0);
    await handle.signal('pause');
    await eventually(() => expect(first.signal.aborted).toBe(true));
    await handle.signal('resume');
    first.end();

    const second = await copy.call(1);
    await handle.signal('pause');
    await eventually(() => expect(second.signal.aborted).toBe(true));
    second.end();
    await handle.terminate();
  });
});

test('brief steps are tried locally, and one that fails there, like a shard in a shared copy, gets its own activity', async () => {
  const job = { concurrency: 1, fileBytes: 1000 };
  const round = { key: 'round', number: 1, shards: [0, 1, 2, 3], sizes: [9, 9, 9, 9], more: false, rows: 36 };
  const copied = (index: number) => ({ ...COPIED, receipt: `${index}`, files: 1 });
  const writeManifest = vi.fn(async () => ({ result: { manifest: 'manifest.json' }, md5: '' }));
  const steps = {
    planJob: async () => ({ run: { job, facts: {} }, round }),
    // The second shard fails, and there is no time left for the fourth.
    copyGroups: async () => [copied(0), null, copied(2)],
    copyGroup: async ({ index }) => copied(index),
    async transferGroups() {
      if (Context.current().info.isLocal) throw new Error('Not here.');
    },
    writeManifest,
    publishReport: async () => {},
  };
  await withJob('local', steps, (handle) => handle.result(), { localSteps: true });

  expect(writeManifest).toHaveBeenCalledWith(expect.objectContaining({ receipts: ['0', '2', '1', '3'] }));
  const local = await temporal.localActivities('local');
  expect(local.map(({ name }) => name)).toEqual(['planJob', 'transferGroups', 'writeManifest', 'clearRun']);
  // On a busy machine any local attempt may run out of time.
  const failed = local.filter(({ failed }) => failed).map(({ name }) => name);
  expect(failed).toContain('transferGroups');
  expect((await temporal.activities('local')).map(({ name }) => name).sort()).toEqual(
    ['copyGroups', 'copyGroup', 'copyGroup', 'publishReport', ...failed].sort(),
  );
});

test('a job that starts again clears its staging only once its last transfer is recorded', async () => {
  const round = { key: 'round', number: 1, shards: [0], more: false, rows: 0 };
  const plans: { reason: string; isLocal: boolean }[] = [];
  const steps = {
    async planJob({ reason }) {
      plans.push({ reason, isLocal: Context.current().info.isLocal });
      return { run: { job: { concurrency: 1, fileBytes: 1000 }, facts: {}, reason }, round };
    },
    copyGroup: async ({ run }) => ({
      ...COPIED,
      files: 1,
      left: run.reason === 'unread' ? { reason: 'disordered' } : undefined,
    }),
    transferGroups: async () => {},
    writeManifest: async () => ({ result: { manifest: 'manifest.json' }, md5: '' }),
    publishReport: async () => {},
  };
  await withJob('disordered', steps, (handle) => handle.result(), { localSteps: true });

  // Only an ordinary activity waits for the results of the local ones before it to be recorded.
  expect(plans.filter(({ reason }) => reason === 'disordered')).toEqual([
    { reason: 'disordered', isLocal: false },
  ]);
});
