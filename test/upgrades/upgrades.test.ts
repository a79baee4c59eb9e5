// Each folder of test/fixtures is what one release stored. None of them is ever rewritten.
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { describe, expect, test } from 'vitest';
import { createClient } from '../../src/client/index.js';
import { openDatabase } from '../../src/database/database.js';
import { WORKFLOW_BUNDLE } from '../../src/workers/worker.js';
import { createDatabase, stocktake, tempDir } from '../support/index.js';
import { sql } from '../support/sharded-store.js';

const FIXTURES = fileURLToPath(new URL('../fixtures', import.meta.url));
const RELEASES = readdirSync(FIXTURES).filter((name) => /^\d+\.\d+\.\d+$/.test(name));
Runtime.install({ logger: new DefaultLogger('ERROR') });

function historiesOf(release) {
  const folder = join(FIXTURES, release, 'histories');
  return readdirSync(folder).map((name) => {
    const { workflowId, events } = JSON.parse(readFileSync(join(folder, name), 'utf8'));
    return { workflowId, history: { events } };
  });
}

async function replayFailures(histories) {
  const failures = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(
    { workflowBundle: { codePath: WORKFLOW_BUNDLE } },
    histories,
  )) {
    if (error) failures.push(`${workflowId}: ${error.message}`);
  }
  return failures;
}

test('every workflow has a recorded history', () => {
  const recorded = RELEASES.flatMap(historiesOf).map(
    ({ history }) => history.events[0].workflowExecutionStartedEventAttributes.workflowType.name,
  );
  const exported = readFileSync(new URL('../../src/workflows/index.ts', import.meta.url), 'utf8').match(
    /(?<=[{,] )\w+/g,
  );
  expect([...new Set(recorded)].sort()).toEqual(exported.sort());
});

test('a history that the code would not have made fails to replay', async () => {
  const job = historiesOf(RELEASES[0]).find(({ workflowId }) =>
    workflowId.startsWith('inventory/media/csv/'),
  );
  const altered = JSON.parse(JSON.stringify(job).replace('"writeManifest"', '"anotherStep"'));
  expect(await replayFailures([altered])).toEqual([expect.stringContaining('anotherStep')]);
});

test.each([0, 60_000])('jobs take the same steps if their events seem %i ms apart', async (gapMs) => {
  const jobs = historiesOf('0.2.0').filter(({ history }) =>
    /^(inventory|reconcile)$/.test(
      history.events[0].workflowExecutionStartedEventAttributes.workflowType.name,
    ),
  );
  for (const { history } of jobs) {
    const start = Date.parse(history.events[0].eventTime);
    for (const [index, event] of history.events.entries())
      event.eventTime = new Date(start + index * gapMs).toISOString();
  }
  expect(jobs).toHaveLength(6);
  expect(await replayFailures(jobs)).toEqual([]);
});

describe.each(RELEASES)('what release %s stored', (release) => {
  test('its workflows replay', async () => {
    expect(await replayFailures(historiesOf(release))).toEqual([]);
  });

  test('its reporting database opens whole, and one from the future is refused', async () => {
    const databaseUrl = await createDatabase();
    await sql(databaseUrl, readFileSync(join(FIXTURES, release, 'database.sql'), 'utf8'));
    const client = createClient({ databaseUrl });
    try {
      expect(await client.counts({ by: ['user', 'action'], every: 'day' })).toMatchObject([
        { time: expect.stringMatching(/^2026-03-01/), user: 'ann', action: 'download', count: 1 },
        { time: expect.stringMatching(/^2026-03-02/), user: 'bob', action: 'login', count: 5 },
      ]);
      expect(await client.events()).toMatchObject([{ user: 'ann', detail: 'a.pdf' }]);
      expect((await client.jobs.usage()).map(({ id }) => id).sort()).toEqual([
        'cancelled',
        'csv',
        'failed',
        ...(release === '0.1.0' ? [] : ['orphans']),
        'parquet',
      ]);
    } finally {
      await client.close();
    }
    await sql(databaseUrl, 'INSERT INTO stocktake.migrations (version) VALUES (9999)');
    await expect(openDatabase(databaseUrl)).rejects.toThrow('Upgrade Stocktake');
  });

  test('its CSV and Parquet reports open, and hold the same objects', async () => {
    // A copy, because a summary writes its index beside the report.
    const reports = tempDir();
    cpSync(join(FIXTURES, release, 'reports'), reports, { recursive: true });
    const [csv, parquet] = ['csv', 'parquet'].map((id) => join(reports, 'media', id));
    const summary = await stocktake(['report', 'summary', csv, '--json']);
    expect(JSON.parse(summary.stdout)).toMatchObject({ objects: 20 });
    const diff = await stocktake(['report', 'diff', csv, parquet, '--json']);
    expect(JSON.parse(diff.stdout)).toMatchObject({ added: 0, removed: 0, changed: 0 });
  });
});
