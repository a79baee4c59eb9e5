import { quotedString } from '@duckdb/node-api';
import { expect, test } from 'vitest';
import { judge, withSmallWorkspace } from '../../src/reconcile/steps/judge.js';
import { select } from '../../src/reports/sql/workspace.js';

/** The verdicts on the keys that do not match. Rows always spell a version with the separator. */
function judgeSupabase(objects: string[], rows: string[], ignore: string[] = []) {
  const run = {
    job: { ignore, graceSeconds: 0 },
    naming: 'supabase',
    cutoffs: { objects: Date.now(), rows: Date.now() },
    folders: { objects: 'stub/', rows: '' },
    inventories: { objects: { prefix: 'stub/' } },
  };
  const view = (name: string, keys: string[]) =>
    `CREATE VIEW ${name} AS SELECT unnest([${keys.map(quotedString)}]) AS key, 1 AS size,
       '2026-01-01'::TIMESTAMPTZ AS time, NULL::VARCHAR AS e_tag, false AS optional`;
  return withSmallWorkspace({}, async (workspace) => {
    await select(workspace, '', `${view('objects', objects)}; ${view('rows', rows)}`);
    await judge(workspace, run, false);
    return select(workspace, '', 'SELECT key, verdict FROM verdicts ORDER BY key');
  });
}

test.each(['/', '-$v-'])('a Supabase file whose name has the separator is no orphan: %s', async (before) => {
  const names = ['b/a-$v-b', 'b/a-$v-b/c', 'b/x\n-$v-'];
  const objects = names.map((name) => `${name}${before}v1`);
  const rows = names.map((name) => `${name}-$v-v1`);
  expect(await judgeSupabase(objects, rows)).toEqual([]);
});

test.each(['/', '-$v-'])("--ignore goes by a Supabase file's name or its whole key: %s", async (before) => {
  const [log, pasted, other] = ['b/a.log', 'b/b.png', 'b/c.png'].map((name) => `${name}${before}v1`);
  expect(await judgeSupabase([log, pasted, other, 'b/d'], ['b/d'], ['*.log', pasted])).toEqual([
    { key: log, verdict: 'ignored' },
    { key: pasted, verdict: 'ignored' },
    { key: other, verdict: 'orphans' },
  ]);
});
