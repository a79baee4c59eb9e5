import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openStorage } from '../../src/storage/open.js';
import { writeReport } from '../support/foreign-report.js';
import { createBucket, s3Env, stocktake, tempDir } from '../support/index.js';

test('reports uploaded to S3 are read, checked and pruned there', async () => {
  const old = writeReport([[{ key: 'a' }, { key: 'b c' }]], { shape: 'yandex' });
  const next = writeReport([[{ key: 'b c' }], [{ key: 'd' }]], { dir: old.dir, time: '2026-03-02T01:00Z' });
  const url = `s3://${await createBucket()}/some where/photos/daily`;
  const [disk, s3] = [await openStorage({ url: old.dir }), await openStorage({ url })];
  for (const key of await disk.list('')) await s3.put(key, readFileSync(disk.locate(key)));
  const scratch = tempDir();
  const report = (...args: string[]) =>
    stocktake(['report', ...args, '--json'], { env: { ...s3Env(), TMPDIR: scratch } });

  const diff = await report('diff', old.manifest.replace(old.dir, url), `${url}/`);
  expect(JSON.parse(diff.stdout)).toMatchObject({ added: 1, removed: 1, changed: 0, unchanged: 1 });

  expect(await report('prune', url, '--keep', '1')).toMatchObject({ exitCode: 0 });
  const oldKeys = [old.paths[0].slice(old.dir.length + 1), '2026-03-01'];
  const left = await s3.list('');
  expect(left).toContain('.folder-index/2026-03-01T01:00Z.json');
  expect(left.filter((key) => !key.startsWith('.folder-index/'))).toEqual(
    (await disk.list('')).filter((key) => !oldKeys.some((part) => key.includes(part))),
  );

  const damaged = next.paths[1].slice(old.dir.length + 1);
  await s3.put(damaged, readFileSync(next.paths[1]).reverse());
  const verdict = await report('verify', url);
  expect(verdict.exitCode).toBe(1);
  expect(JSON.parse(verdict.stdout).problems).toEqual([
    { file: `${url}/${damaged}`, problem: expect.stringContaining('MD5') },
  ]);
  expect(readdirSync(scratch)).toEqual([]);
});
