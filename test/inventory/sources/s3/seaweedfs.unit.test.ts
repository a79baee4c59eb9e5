// A model of how SeaweedFS lists versions from 4.19 on. source.test.ts runs the real 4.18.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withoutSkippedVersions } from '../../../../src/inventory/sources/s3/seaweedfs-versions.js';
import type { ListPage, Page } from '../../../../src/storage/listing/page.js';
import { readPage, scanPage } from '../../../../src/storage/listing/parse-page.js';
import { byteOrder, folderOrder } from '../../../support/s3-stand-in.js';

/** Each key has the versions 1 and 2. */
function modelOf(keys: string[], pageSize: number): ListPage {
  const walk = keys.map((key) => `${key}.versions`).sort(folderOrder);
  return async ({ prefix = '', bookmark, delimiter, maxKeys = pageSize }) => {
    const { token = '', versionId = '9' } = bookmark ?? {};
    const found = walk
      .filter((path) => path.startsWith(prefix) && folderOrder(path, token) >= 0)
      .flatMap((path) => {
        const slash = delimiter ? path.indexOf('/', prefix.length) : -1;
        const key = path.slice(0, -'.versions'.length);
        return slash < 0 ? [`${key}\t1`, `${key}\t2`] : [`${path.slice(0, slash + 1)}\t`];
      })
      .filter((entry) => entry > `${token}\t${versionId}`);
    const collected = [...new Set(found)].slice(0, maxKeys + 1).sort(byteOrder);
    const listed = collected.slice(0, maxKeys).map((entry) => entry.split('\t'));
    const xml = listed.map(([key, id]) => `<Version><Key>${key}</Key><VersionId>${id}</VersionId></Version>`);
    const body = `<ListVersionsResult><IsTruncated>false</IsTruncated>${xml.join('')}</ListVersionsResult>`;
    const [key, id] = listed.at(-1) ?? [];
    const next = collected.length > maxKeys ? { token: key, versionId: id } : undefined;
    return {
      entries: readPage(scanPage(Buffer.from(body), true)).entries,
      next,
      headers: { server: 'SeaweedFS' },
    };
  };
}

test('every version is listed once and in order, though the walk jumps over folders', async () => {
  const parts = fc.array(fc.constantFrom('-', '.', '.w', '/a', '/-', 'a'), { maxLength: 3 });
  const buckets = fc.uniqueArray(
    parts.map((each) => `k${each.join('')}`),
    { maxLength: 40, size: 'max' },
  );
  const property = fc.asyncProperty(buckets, fc.integer({ min: 1, max: 12 }), async (keys, pageSize) => {
    const list = withoutSkippedVersions(modelOf(keys, pageSize), '');
    const listed: string[] = [];
    let page: Page | undefined;
    do {
      page = await list({ bookmark: page?.next });
      listed.push(...page.entries.keys());
    } while (page.next);
    expect(listed).toEqual([...keys, ...keys].sort());
  });
  await fc.assert(property, { seed: 4, numRuns: 100 });
});
