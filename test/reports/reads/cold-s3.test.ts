import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { openStorage } from '../../../src/storage/open.js';
import { writeReport } from '../../support/foreign-report.js';
import { createBucket, s3Env, stocktake } from '../../support/index.js';

test('logs that are in S3 are read there, and their reads are kept beside reports in S3', async () => {
  const url = `s3://${await createBucket()}`;
  const { dir } = writeReport([[{ key: 'a b' }, { key: 'cold', storageClass: 'GLACIER', size: 2 ** 30 }]]);
  const [disk, s3] = [await openStorage({ url: dir }), await openStorage({ url })];
  for (const key of await disk.list('')) await s3.put(`daily/${key}`, readFileSync(disk.locate(key)));
  for (const day of [26, 27, 28]) {
    const line = `0f1e photos [${day}/Feb/2026:12:00:00 +0000] 192.0.2.1 - 3E57 REST.GET.OBJECT a%2520b "GET /a%20b HTTP/1.1" 200 - 5\n`;
    await s3.put(`logs/2026-02-${day}`, day === 27 ? gzipSync(line) : Buffer.from(line));
  }
  await s3.put('logs/readme', Buffer.from('Not a log.'));
  const report = async (command: string, ...args: string[]) =>
    JSON.parse(
      (await stocktake(['report', command, `${url}/daily`, ...args, '--json'], { env: s3Env() })).stdout,
    );

  expect(await report('reads', `${url}/logs/2026-`)).toMatchObject({ files: 3, reads: 3 });
  expect(await report('cold', '--days', '2', '--price', 'glacier=4')).toMatchObject({
    objects: 1,
    monthlyCost: 4,
  });
  expect(await s3.listFolders('daily/')).toEqual(['2026-03-01T01-00Z', 'data', 'hive']);
});
