import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { encodeRows, LISTED_FIELDS } from '../../../../src/inventory/sources/s3/encode-rows.js';
import { fieldsNamed } from '../../../../src/report-format/fields.js';
import { readPage, scanPage } from '../../../../src/storage/listing/parse-page.js';
import { decodeRows } from '../../../support/s3-reading.js';

const ENCODED = '<EncodingType>url</EncodingType>';

function parse(content: string, versions = false) {
  const root = versions ? 'ListVersionsResult' : 'ListBucketResult';
  const xml = `<?xml version="1.0"?>\n<${root} xmlns="x">${content}<IsTruncated>false</IsTruncated></${root}>\n`;
  return readPage(scanPage(Buffer.from(xml), versions)).entries;
}

function rowsOf(content: string) {
  const fields = fieldsNamed(['Key', ...LISTED_FIELDS]);
  return [...decodeRows(encodeRows(parse(content, true), fields), fields)];
}

const element = (tag: string) => (key: string) => `<${tag}><Key>${key}</Key></${tag}>`;

test('any key survives either way of escaping it', () => {
  const unit = fc.oneof(
    fc.constantFrom(...'+ %2B&;<>"/\n', '&amp;', '<Key>'),
    fc.string({ unit: 'binary', maxLength: 1 }),
  );
  const keys = fc.array(fc.string({ unit, minLength: 1 }).filter(Boolean));
  const asUrl = (key: string) => encodeURIComponent(key).replaceAll('%20', '+');
  const asXml = (key: string) => key.replace(/[&<>"\n😀]/gu, (character) => `&#${character.codePointAt(0)};`);
  fc.assert(
    fc.property(keys, (given) => {
      expect(parse(given.map(asUrl).map(element('Contents')).join('') + ENCODED).keys()).toEqual(given);
      expect(parse(given.map(asXml).map(element('Contents')).join('')).keys()).toEqual(given);
    }),
    { seed: 4, numRuns: 500 },
  );
});

test('a key that cannot be read fails the listing', () => {
  expect(() => parse(element('Contents')('a%FFb') + ENCODED)).toThrow(/not UTF-8: a.b/);
  expect(() => parse(element('Contents')('<![CDATA[a]]>'))).toThrow(/no key that can be read/);
});

test('a page may hold more than 1,000 entries', () => {
  const keys = Array.from({ length: 2500 }, (_, i) => `k${i}`);
  expect(parse(keys.map(element('Contents')).join('')).keys()).toEqual(keys);
});

test('values are read in any order, spacing and spelling', () => {
  expect(
    rowsOf(`
      <Version>
        <Owner> <DisplayName>Name</DisplayName> <ID>a&amp;b</ID> </Owner>
        <ETag>&#34;d41d-12&#34;</ETag> <Size>5497558138880</Size> <Unknown>1</Unknown>
        <LastModified>1999-12-31T23:59:59.987Z</LastModified> <Key> a </Key> <IsLatest>true</IsLatest>
        <VersionId>null</VersionId> <ChecksumAlgorithm>CRC32</ChecksumAlgorithm> <StorageClass />
      </Version>
      <DeleteMarker>
        <Key>b</Key><VersionId>v.1</VersionId><IsLatest>false</IsLatest><Size>0</Size><ETag></ETag>
        <LastModified>2024-05-07T21:12:55Z</LastModified><StorageClass>STANDARD</StorageClass><Owner/>
      </DeleteMarker>
      <Version>
        <Key>c</Key><ETag>"d41d"</ETag><LastModified>2024-05-07T23:12:55.123456+02:00</LastModified>
      </Version>`),
  ).toEqual([
    {
      Key: ' a ',
      IsLatest: true,
      IsDeleteMarker: false,
      Size: 5 * 2 ** 40,
      LastModifiedDate: new Date('1999-12-31T23:59:59.987Z'),
      ETag: 'd41d-12',
      IsMultipartUploaded: true,
      ChecksumAlgorithm: 'CRC32',
      ObjectOwner: 'a&b',
    },
    {
      Key: 'b',
      VersionId: 'v.1',
      IsLatest: false,
      IsDeleteMarker: true,
      LastModifiedDate: new Date('2024-05-07T21:12:55Z'),
    },
    {
      Key: 'c',
      IsDeleteMarker: false,
      LastModifiedDate: new Date('2024-05-07T21:12:55.123Z'),
      ETag: 'd41d',
      IsMultipartUploaded: false,
    },
  ]);
});

test('delete markers that a store lists after all versions are put back in order', () => {
  const entries = [...['a', 'c', 'e'].map(element('Version')), ...['b', 'd'].map(element('DeleteMarker'))];
  const rows = rowsOf(entries.join(''));
  expect(rows.map((row) => (row.IsDeleteMarker ? `(${row.Key})` : row.Key)).join('')).toBe('a(b)c(d)e');
});

const rowWith = (tag: string, text: string) =>
  rowsOf(`<Version><Key>k</Key><${tag}>${text}</${tag}></Version>`)[0];

test.each([
  ['2026-03-04T05:06:07.000000', '2026-03-04T05:06:07Z'],
  ['2026-03-04 05:06:07', '2026-03-04T05:06:07Z'],
  ['Wed, 04 Mar 2026 05:06:07 GMT', '2026-03-04T05:06:07Z'],
  [' 2024-02-29T05:06:07.5Z ', '2024-02-29T05:06:07.500Z'],
  ['2024-02-29T05:06:07Z', '2024-02-29T05:06:07Z'],
  ['1970-01-01T00:00:00.000Z', '1970-01-01T00:00:00Z'],
  ['0001-01-01T00:00:00.000Z', '0001-01-01T00:00:00Z'],
])("the time %j is %s, whatever the machine's zone", (listed, time) => {
  vi.stubEnv('TZ', 'Asia/Tokyo');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(rowWith('LastModified', listed)?.LastModifiedDate).toEqual(new Date(time));
});

test.each([
  ['LastModified', 'yesterday'],
  ['LastModified', '2026-02-30T05:06:07.000Z'],
  ['LastModified', '2026-13-04T05:06:07Z'],
  ['Size', '12 KB'],
])('a %s of %j fails the listing, which names it', (tag, text) => {
  expect(() => rowWith(tag, text)).toThrow(new RegExp(`listed k with the (time|size) "${text}"`));
});

test("an ETag's quotes are stripped only once", () => {
  expect(rowWith('ETag', '&quot;&quot;a&amp;b&quot;&quot;')?.ETag).toBe('"a&b"');
});
