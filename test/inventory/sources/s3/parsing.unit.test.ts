import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeRows, LISTED_FIELDS } from '../../../../src/inventory/sources/s3/encode-rows.js';
import { parsePage } from '../../../../src/inventory/sources/s3/parse-page.js';
import { fieldsNamed } from '../../../../src/report-format/fields.js';
import { decodeRows } from '../../../support/s3-reading.js';

const ENCODED = '<EncodingType>url</EncodingType>';

function parse(content: string, versions = false) {
  const root = versions ? 'ListVersionsResult' : 'ListBucketResult';
  const xml = `<?xml version="1.0"?>\n<${root} xmlns="x">${content}<IsTruncated>false</IsTruncated></${root}>\n`;
  return parsePage(Buffer.from(xml), versions).entries;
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
