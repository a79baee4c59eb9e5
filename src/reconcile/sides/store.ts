import { setMaxListeners } from 'node:events';
import { HeadObjectCommand } from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { s3Source } from '../../inventory/sources/s3/index.js';
import { Pacer } from '../../inventory/sources/s3/pacer.js';
import type { S3SourceSettings } from '../../inventory/sources/s3/settings.js';
import { type Entries, SLOTS } from '../../storage/listing/entries.js';
import { isDirectoryBucket, pageLister, statusOf } from '../../storage/listing/list-page.js';
import type { Bookmark } from '../../storage/listing/page.js';
import { connectS3 } from '../../storage/s3-connection.js';
import { translateS3Error } from '../../storage/s3-errors.js';
import { type Answer, isoTime, type Side } from './side.js';

const REQUESTS_AT_ONCE = 64;
const PAGES_AT_ONCE = 16;
const ATTEMPTS = 8;
/** Keys are first sought in the listing, in runs of this many, for as long as a page holds enough of them to pay. */
const RUN_KEYS = 1000;
const LEAST_KEYS_A_PAGE = 12;
/** A server or proxy may tidy such a key in a URL's path, and answer for another object. */
const UNSAFE_IN_PATH = /(^|\/)\.{0,2}(\/|$)|\\/;
const MOST_KEY_BYTES = 1024;

/** A folder of a bucket. */
export function storeSide(settings: S3SourceSettings, bucket: string, folder: string): Side {
  return {
    source: s3Source(settings),
    folder,
    async inspect() {
      const { list } = openStore(settings, bucket, folder, new AbortController().signal);
      const before = Date.now();
      const { headers } = await list({ maxKeys: 1 }).catch(failToList(bucket));
      // The header has whole seconds, so our own clock serves where it agrees.
      const date = Date.parse(headers.date ?? '') || before;
      const agrees = before < date + 1000 && date <= Date.now();
      return { now: agrees ? before : date, naming: 'bucket', prefix: '' };
    },
    async ask(keys, signal, comparesETags) {
      const store = openStore(settings, bucket, folder, signal);
      const wanted = keys
        .map((key) => folder + key)
        .filter((key) => Buffer.byteLength(key) <= MOST_KEY_BYTES);
      const listed =
        comparesETags || isDirectoryBucket(bucket)
          ? []
          : await findInPages(store, wanted).catch(failToList(bucket));
      const found = new Set(listed.map(({ key }) => key));
      // A listing's silence is no evidence, since not every store keeps byte order.
      const rest = wanted.filter((key) => !found.has(key));
      const single = await pMap(rest, (key) => findOne(store, key), {
        concurrency: REQUESTS_AT_ONCE,
        signal,
      });
      return listed
        .concat(single.flat())
        .map((answer) => ({ ...answer, key: answer.key.slice(folder.length) }));
    },
  };
}

/** The folders directly in one, as far as the first page of its listing has them. */
export async function foldersIn(
  settings: S3SourceSettings,
  bucket: string,
  folder: string,
  signal: AbortSignal,
): Promise<string[]> {
  const { entries } = await openStore(settings, bucket, folder, signal).list({ delimiter: '/' });
  return entries.keys().filter((key) => key.endsWith('/'));
}

type Store = ReturnType<typeof openStore>;

function openStore(settings: S3SourceSettings, bucket: string, prefix: string, given: AbortSignal) {
  const signal = AbortSignal.any([given]);
  setMaxListeners(0, signal);
  const connection = connectS3(settings, ATTEMPTS);
  const { requestsPerSecond } = settings;
  const pacer = new Pacer({ concurrency: 1, slots: 1, requestsPerSecond, signal });
  return {
    bucket,
    head: (Key: string) =>
      pacer.send(() => connection.send(new HeadObjectCommand({ Bucket: bucket, Key }), signal)),
    list: pageLister({
      send: (command) => pacer.send(() => connection.send(command, signal)),
      bucket,
      prefix,
      allVersions: false,
    }),
  };
}

/** Where many of the keys lie close together, a page of the listing answers for hundreds. */
async function findInPages({ list }: Store, keys: string[]): Promise<Answer[]> {
  async function findRun(index: number): Promise<Answer[]> {
    const [startAfter, ...others] = keys.slice(index * RUN_KEYS, (index + 1) * RUN_KEYS);
    const sought = new Set(others);
    const found: Answer[] = [];
    let bookmark: Bookmark | undefined;
    do {
      const { entries, next } = await list(bookmark ? { bookmark } : { startAfter });
      const answers = answersIn(entries, (key) => sought.delete(key));
      found.push(...answers);
      bookmark = answers.length >= LEAST_KEYS_A_PAGE && sought.size > 0 ? next : undefined;
    } while (bookmark);
    return found;
  }
  const runs = Array(Math.floor(keys.length / RUN_KEYS)).keys();
  return (await pMap(runs, findRun, { concurrency: PAGES_AT_ONCE })).flat();
}

async function findOne(store: Store, key: string): Promise<Answer[]> {
  if (UNSAFE_IN_PATH.test(key)) return findByPrefix(store, key);
  try {
    const object = await store.head(key);
    // The ETag of an object under a KMS key is not made from its contents.
    const eTag = object.ServerSideEncryption?.startsWith('aws:kms')
      ? undefined
      : object.ETag?.replaceAll('"', '');
    return [{ key, size: object.ContentLength, lastModified: isoTime(object.LastModified), eTag }];
  } catch (error) {
    if (statusOf(error) === 404) return [];
    // Credentials that may only list are refused, and so is anyone without an object's own encryption key.
    if ([400, 403].includes(statusOf(error))) return findByPrefix(store, key);
    throw translateS3Error(error, `read s3://${store.bucket}/${key}`);
  }
}

async function findByPrefix({ list, bucket }: Store, key: string): Promise<Answer[]> {
  let bookmark: Bookmark | undefined;
  try {
    do {
      const { entries, next } = await list({ prefix: key, delimiter: '/', bookmark });
      const answers = answersIn(entries, (listed) => listed === key);
      // A key comes before all others that begin with it.
      if (entries.length > 0 && !isDirectoryBucket(bucket)) return answers;
      if (answers.length > 0) return answers;
      bookmark = next;
    } while (bookmark);
  } catch (error) {
    // MinIO refuses even to look for a name that it could not store.
    if (!/^XMinioInvalid(Object|Resource)Name$/.test((error as Error).name)) failToList(bucket)(error);
  }
  return [];
}

function answersIn(entries: Entries, isWanted: (key: string) => boolean): Answer[] {
  return entries.keys().flatMap((key, index) => {
    if (!isWanted(key)) return [];
    const text = (slot: number): string => entries.text(index, slot);
    const eTag = text(SLOTS.ETag).replaceAll('"', '') || undefined;
    return { key, size: Number(text(SLOTS.Size)), lastModified: isoTime(text(SLOTS.LastModified)), eTag };
  });
}

function failToList(bucket: string): (error: unknown) => never {
  return (error) => {
    throw translateS3Error(error, `list s3://${bucket}`);
  };
}
