// A stand-in for Temporal, on a fake clock, so that a job's local steps can end at any chosen moment.
import { expect, onTestFinished, test, vi } from 'vitest';
import { isStopped } from '../../src/temporal/jobs.js';
import { ONE_SHOT_QUEUE_PREFIX } from '../../src/workflows/job/protocol.js';

const ANSWER_MS = 200;

async function isTakenForStopped({ busyMs, isAlive }) {
  vi.useFakeTimers();
  vi.clearAllTimers();
  vi.setSystemTime(0);
  onTestFinished(() => void vi.useRealTimers());
  const at = (time: number) => new Promise((resolve) => setTimeout(resolve, time - Date.now()));
  const handle = {
    describe: async () => ({
      raw: { pendingWorkflowTask: Date.now() < busyMs ? { startedTime: {} } : null },
    }),
    query: () => at(isAlive ? Math.max(busyMs, Date.now()) + ANSWER_MS : 1e6).then(() => ({ state: 'Copy' })),
  };
  const client = {
    workflow: { getHandle: () => handle },
    withDeadline: (deadline, call) =>
      Promise.race([call(), at(deadline).then(() => Promise.reject(new Error('Deadline exceeded')))]),
  };
  const stopped = isStopped(client, { workflowId: 'job', taskQueue: `${ONE_SHOT_QUEUE_PREFIX}queue` });
  await vi.advanceTimersByTimeAsync(20_000);
  return stopped;
}

test('a command that is busy with local steps is not taken for stopped, whenever they end', async () => {
  for (let busyMs = 0; busyMs <= 12_500; busyMs += 100)
    expect(await isTakenForStopped({ busyMs, isAlive: true }), `${busyMs} ms`).toBe(false);
});

test('a command that was killed is stopped, also in the middle of a local step', async () => {
  for (const busyMs of [0, 10_000]) expect(await isTakenForStopped({ busyMs, isAlive: false })).toBe(true);
});
