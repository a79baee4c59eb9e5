import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { ListObjectVersionsCommand, PutBucketVersioningCommand } from '@aws-sdk/client-s3';
import { describe, expect, test, vi } from 'vitest';
import { PermanentError, QuotaError } from '../../src/base/errors.js';
import { parseLocation } from '../../src/storage/location.js';
import { openStorage } from '../../src/storage/open.js';
import { createS3Client } from '../../src/storage/s3-client.js';
import { createBucket, s3Env, setBucketQuota, tempDir } from '../support/index.js';

const open = (text: string, options = {}) => openStorage(parseLocation(text, options));
const BACK_ENDS = {
  directory: () => open(join(tempDir(), 'not yet made')),
  S3: async () => open(`s3://${await createBucket()}/a prefix+é/`),
};
const kinds = Object.keys(BACK_ENDS) as (keyof typeof BACK_ENDS)[];

const ODD_KEY = 'odd/a b+c%20&?#=é😀\u0001.csv';
const hello = Buffer.from('hello');
const HELLO = { size: 5, md5: '5d41402abc4b2a76b9719d911017c592' };

async function* inPieces(bytes: Buffer) {
  for (let start = 0; start < bytes.length; start += 70_001) yield bytes.subarray(start, start + 70_001);
}

describe.each(kinds)('%s storage', (kind) => {
  test('gives back what was put, from a buffer or a stream', async () => {
    const storage = await BACK_ENDS[kind]();
    const large = randomBytes(2_500_000);
    const md5 = createHash('md5').update(large).digest('hex');

    expect(await storage.put(ODD_KEY, hello)).toEqual(HELLO);
    expect(await storage.get(ODD_KEY)).toEqual(hello);
    expect(await storage.put(ODD_KEY, inPieces(large))).toEqual({ size: large.length, md5 });
    expect(await storage.size(ODD_KEY)).toBe(large.length);
    expect(large.equals(await buffer((await storage.open(ODD_KEY)) as AsyncIterable<Buffer>))).toBe(true);
    await storage.put('empty', inPieces(Buffer.alloc(0)));
    expect(await storage.size('empty')).toBe(0);
    expect(await storage.list('')).toEqual(['empty', ODD_KEY]);

    for (const key of ['missing', 'odd', 'empty/below'])
      expect([await storage.get(key), await storage.open(key), await storage.size(key)]).toEqual([
        undefined,
        undefined,
        undefined,
      ]);
  });

  test('lists by any prefix, and a folder goes with its last file', async () => {
    const storage = await BACK_ENDS[kind]();
    expect(await storage.list('')).toEqual([]);
    const keys = ['data/ab+ c/deep/1', 'data/abc', 'data/b', 'top'];
    for (const key of keys) await storage.put(key, hello);

    expect(await storage.list('data/ab')).toEqual(keys.slice(0, 2));
    expect(await storage.listFolders('')).toEqual(['data']);
    expect(await storage.listFolders('data/')).toEqual(['ab+ c']);
    await storage.remove(['data/ab+ c/deep/1', 'never/there']);
    expect(await storage.listFolders('data/')).toEqual([]);
    expect(await storage.list('')).toEqual(keys.slice(1));
  });

  test('a write that fails or is cancelled leaves the old file and nothing else', async () => {
    const storage = await BACK_ENDS[kind]();
    await storage.put('file', hello);
    async function* interrupted(interrupt: () => void) {
      yield Buffer.from('half');
      interrupt();
    }
    const fail = () => expect.unreachable('the source broke');
    const controller = new AbortController();
    const cancelled = interrupted(() => controller.abort(new Error('cancelled')));

    await expect(storage.put('file', interrupted(fail))).rejects.toThrow('the source broke');
    await expect(storage.put('file', cancelled, controller.signal)).rejects.toThrow('cancelled');
    expect(await storage.list('')).toEqual(['file']);
    expect(await storage.get('file')).toEqual(hello);
  });

  test.each(['../outside', 'a/../../outside', '/outside', 'a\0b'])('refuses the key %j', async (key) => {
    const storage = await BACK_ENDS[kind]();
    for (const use of [
      () => storage.put(key, hello),
      () => storage.get(key),
      () => storage.list(`${key}/`),
      () => storage.remove([key]),
    ])
      await expect(use()).rejects.toThrow(PermanentError);
  });

  test.each(kinds)(
    'copies from %s, as often as asked, but not a missing or damaged file',
    async (fromKind) => {
      const [from, to] = [await BACK_ENDS[fromKind](), await BACK_ENDS[kind]()];
      await from.put(ODD_KEY, hello);

      expect(await to.copy(from, ODD_KEY, 'data/copy', HELLO)).toBe(true);
      expect(await to.copy(from, ODD_KEY, 'data/copy', HELLO)).toBe(true);
      expect(await to.copy(from, 'missing', 'data/other', HELLO)).toBe(false);
      await expect(to.copy(from, ODD_KEY, 'data/other', { ...HELLO, size: 6 })).rejects.toThrow(
        'has changed',
      );
      if (fromKind !== kind)
        await expect(to.copy(from, ODD_KEY, 'data/other', { ...HELLO, md5: '0'.repeat(32) })).rejects.toThrow(
          'has changed',
        );

      await from.remove([ODD_KEY]);
      expect(await to.list('')).toEqual(['data/copy']);
      expect(await to.get('data/copy')).toEqual(hello);
    },
  );
});

describe('a directory', () => {
  test('lists an unfinished write under its key, and copies by hard link', async () => {
    const storage = await BACK_ENDS.directory();
    async function* watched() {
      yield hello;
      expect(await storage.get('data/abc')).toBeUndefined();
      expect(await storage.list('data/abc')).toHaveLength(1);
    }
    await storage.put('data/abc', watched());
    await storage.copy(storage, 'data/abc', 'copy', HELLO);
    expect(statSync(storage.locate('copy')).ino).toBe(statSync(storage.locate('data/abc')).ino);
  });

  test.skipIf(!existsSync('/dev/shm'))('copies from another disk by reading', async ({ onTestFinished }) => {
    const root = mkdtempSync('/dev/shm/stocktake-test-');
    onTestFinished(() => rmSync(root, { recursive: true }));
    const [from, to] = [await open(root), await BACK_ENDS.directory()];
    expect(await to.copy(from, 'file', 'copy', await from.put('file', hello))).toBe(true);
    expect(await to.get('copy')).toEqual(hello);
  });

  test('can be written while others remove the same folders', async () => {
    const root = tempDir();
    const storage = await open(root);
    const churn = async (key: string) => {
      for (let round = 0; round < 60; round++) {
        await storage.put(key, hello);
        expect(await storage.list('a/')).toContain(key);
        await storage.remove([key]);
      }
    };
    await Promise.all(['a/b/c/1', 'a/b/c/2', 'a/b/3'].map(churn));
    expect(readdirSync(root)).toEqual([]);
  });

  test('fails for good where a file is in the way', async () => {
    const path = join(tempDir(), 'file');
    writeFileSync(path, '');
    await expect((await open(path)).put('a/b', hello)).rejects.toThrow(PermanentError);
  });

  test.skipIf(!existsSync('/dev/full'))("takes the system's ENOSPC for a quota", async () => {
    async function* fillsTheDisk() {
      yield hello;
      writeFileSync('/dev/full', 'x');
    }
    await expect((await BACK_ENDS.directory()).put('file', fillsTheDisk())).rejects.toThrow(QuotaError);
  });
});

describe('MinIO', () => {
  test('over quota refuses puts and copies with QuotaError', async () => {
    const bucket = await createBucket();
    await setBucketQuota(bucket, 1000);
    const full = await open(`s3://${bucket}`);
    for (const size of [2000, 1_500_000, 3_000_000]) {
      await expect(full.put('file', randomBytes(size))).rejects.toThrow(QuotaError);
      for (const kind of kinds) {
        const from = await BACK_ENDS[kind]();
        const file = await from.put('file', randomBytes(size));
        await expect(full.copy(from, 'file', 'file', file)).rejects.toThrow(QuotaError);
      }
    }
    expect(await full.list('')).toEqual([]);
  });

  test('a file in a versioned bucket goes with all its versions, and with no other', async () => {
    const [Bucket, client] = [await createBucket(), await createS3Client()];
    const storage = await open(`s3://${Bucket}`);
    await storage.put('a b+', hello);
    await client.send(
      new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }),
    );
    for (const key of ['a b+', 'a b+', 'a b+c']) await storage.put(key, hello);

    expect(await storage.remove(['a b+', 'never/there'])).toEqual({ retained: [] });
    const { Versions = [], DeleteMarkers = [] } = await client.send(
      new ListObjectVersionsCommand({ Bucket }),
    );
    expect([...Versions, ...DeleteMarkers].map(({ Key }) => Key)).toEqual(['a b+c']);
  });

  test('a missing bucket is not mistaken for a missing file', async () => {
    const storage = await open('s3://no-such-bucket');
    for (const use of [
      () => storage.put('a', hello),
      () => storage.get('a'),
      () => storage.size('a'),
      () => storage.list(''),
    ])
      await expect(use()).rejects.toMatchObject({
        name: 'PermanentError',
        message: expect.stringContaining('Create the bucket'),
      });
  });

  test.for([
    [{ AWS_SECRET_ACCESS_KEY: 'wrong-secret' }, /SignatureDoesNotMatch.*Check AWS_ACCESS_KEY_ID/],
    [{ AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' }, /Set AWS_ACCESS_KEY_ID/],
  ] as const)('bad credentials fail for good: %j', async ([env, message], { onTestFinished }) => {
    const bucket = await createBucket();
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    const failure = await (await open(`s3://${bucket}`)).size('a').catch((error) => error);
    expect(failure).toBeInstanceOf(PermanentError);
    expect(failure.message).toMatch(message);
  });

  test('a profile brings its own keys and endpoint, and needs no region', async ({ onTestFinished }) => {
    const from = await BACK_ENDS.S3();
    await from.put('file', hello);
    const config = join(tempDir(), 'config');
    const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret } = s3Env();
    writeFileSync(
      config,
      `[profile other]\nendpoint_url = ${s3Env().AWS_ENDPOINT_URL}\naws_access_key_id = ${id}\naws_secret_access_key = ${secret}\n`,
    );
    const bucket = await createBucket();
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv('AWS_CONFIG_FILE', config);
    vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'wrong-secret');
    vi.stubEnv('AWS_REGION', undefined);
    vi.stubEnv('AWS_ENDPOINT_URL', undefined);
    const { endpoint } = (await createS3Client({ profile: 'other' })).config;
    expect(await endpoint?.()).toMatchObject({ hostname: '127.0.0.1' });

    const to = await open(`s3://${bucket}`, { profile: 'other' });
    expect(await to.copy(from, 'file', 'file', HELLO)).toBe(true);
    expect(await to.get('file')).toEqual(hello);
  });
});
