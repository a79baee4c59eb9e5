// The histories were made by the workflows of 0.1.0 on a real Temporal.
//
// The inventories' activities were stand-ins that took random times and forced each path: pauses and new limits, a new
// history, each kind of back-off, a listing out of order, a full destination, a failed copy, cancellations and a deadline.
// The intakes had real workers. Their signals came before any worker ran, in a burst, over several slices, and while
// memcached was down.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { WORKFLOW_BUNDLE } from '../../src/workers/worker.js';

test('runs that 0.1.0 began replay, whichever path they took', async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const histories = ['inventory', 'intake'].flatMap((workflow) =>
    JSON.parse(gunzipSync(readFileSync(new URL(`${workflow}-histories-0.1.0.json.gz`, import.meta.url)))),
  );
  const errors = [];
  const workflowBundle = { codePath: WORKFLOW_BUNDLE };
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle }, histories))
    errors.push(error && `${workflowId}: ${error.message}`);
  expect(errors).toEqual(Array(15 + 5).fill(undefined));
});
