import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import {
  CopyObjectCommand,
  DeleteObjectCommand,
  type DeleteObjectCommandOutput,
  GetObjectCommand,
  type GetObjectCommandOutput,
  HeadObjectCommand,
  type PutObjectCommandInput,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { PermanentError } from '../base/errors.js';
import { holdsFile } from './files.js';
import { type Entries, SLOTS } from './listing/entries.js';
import { pageLister, statusOf } from './listing/list-page.js';
import type { Bookmark } from './listing/page.js';
import { checkKey, splitS3Url } from './location.js';
import { connectS3, type S3Connection } from './s3-connection.js';
import { translateS3Error } from './s3-errors.js';
import { putObject, type Upload, withSpooled } from './s3-upload.js';
import type { Location, Storage, StoredFile } from './storage.js';

const REMOVALS_AT_ONCE = 16;

export class S3Storage implements Storage {
  readonly bucketUrl: string;
  readonly prefix: string;
  private readonly bucket: string;
  private readonly expectedOwner?: string;
  private readonly connection: S3Connection;
  private readonly encryption: Pick<PutObjectCommandInput, 'ServerSideEncryption' | 'SSEKMSKeyId'>;

  constructor(location: Location) {
    const { url, encryption } = location;
    this.connection = connectS3(location);
    this.expectedOwner = location.expectedOwner;
    ({ bucket: this.bucket, prefix: this.prefix } = splitS3Url(url));
    this.bucketUrl = `s3://${this.bucket}`;
    this.encryption =
      encryption?.type === 'SSE-KMS'
        ? { ServerSideEncryption: 'aws:kms', SSEKMSKeyId: encryption.keyId }
        : { ServerSideEncryption: encryption && 'AES256' };
  }

  locate(key: string): string {
    return `${this.bucketUrl}/${this.target(key).Key}`;
  }

  async put(key: string, body: Buffer | AsyncIterable<Buffer>, signal?: AbortSignal): Promise<StoredFile> {
    if (!Buffer.isBuffer(body))
      return withSpooled(body, (upload) => this.upload(key, upload, signal), signal);
    const file = { size: body.length, md5: createHash('md5').update(body).digest('hex') };
    await this.upload(key, { ...file, read: () => [body] }, signal);
    return file;
  }

  async copy(
    from: Storage,
    fromKey: string,
    key: string,
    file: StoredFile,
    signal?: AbortSignal,
  ): Promise<boolean> {
    const source = from.locate(fromKey);
    if (!(await holdsFile(from, fromKey, file))) return false;

    if (from instanceof S3Storage && from.connection === this.connection) {
      const CopySource = `${from.bucket}/${from.prefix}${fromKey}`
        .split('/')
        .map(encodeURIComponent)
        .join('/');
      const command = new CopyObjectCommand({ ...this.target(key), ...this.encryption, CopySource });
      const copying = this.connection.send(command, signal);
      return (await ifPresent(copying, `copy ${source} to ${this.locate(key)}`)) !== undefined;
    }
    async function* read(): AsyncGenerator<Buffer> {
      const body = await from.open(fromKey);
      if (!body) throw new Error(`${source} was removed while it was being copied.`);
      yield* body;
    }
    await this.upload(key, { ...file, read }, signal);
    return true;
  }

  async get(key: string): Promise<Buffer | undefined> {
    const body = await this.open(key);
    return body && buffer(body);
  }

  async open(key: string): Promise<Readable | undefined> {
    return (await this.getObject(key))?.Body as Readable | undefined;
  }

  async size(key: string): Promise<number | undefined> {
    try {
      return (await this.connection.send(new HeadObjectCommand(this.target(key)))).ContentLength;
    } catch (error) {
      if (!(error instanceof S3ServiceException)) throw translateS3Error(error, `read ${this.locate(key)}`);
    }
    // The answer to a HEAD has no body, so only a GET tells a missing file from a missing bucket.
    const object = await this.getObject(key);
    (object?.Body as Readable | undefined)?.destroy();
    return object?.ContentLength;
  }

  list(prefix: string): Promise<string[]> {
    return this.listNames(prefix);
  }

  async listFolders(folder: string): Promise<string[]> {
    const names = (await this.listNames(folder, '/')).map((name) => name.slice(folder.length));
    return names.flatMap((name) => (name.endsWith('/') ? name.slice(0, -1) : [])).sort();
  }

  /** One request a key: stores disagree on the checksum that a batch needs, and some have no batches. */
  async remove(keys: string[]): Promise<{ retained: string[] }> {
    const isFreed = async (key: string): Promise<boolean | undefined> =>
      !(await this.deleteObject(key))?.DeleteMarker || ifAllowed(this.removeVersions(key));
    const freed = await pMap(keys, isFreed, { concurrency: REMOVALS_AT_ONCE });
    return { retained: keys.filter((_, index) => !freed[index]) };
  }

  /** Removes what a delete marker hides, and then the marker, so that the file never comes back. */
  private async removeVersions(key: string): Promise<boolean> {
    const [versions, markers]: [string[], string[]] = [[], []];
    for await (const entries of this.pages(key, { allVersions: true })) {
      for (const [index, listed] of entries.keys().entries()) {
        if (listed !== this.prefix + key) continue;
        const isMarker = entries.isDeleteMarker(index);
        // It has been written again since it was deleted.
        if (!isMarker && entries.text(index, SLOTS.IsLatest) === 'true') return false;
        (isMarker ? markers : versions).push(entries.text(index, SLOTS.VersionId) || 'null');
      }
    }
    for (const id of [...versions, ...markers]) await this.deleteObject(key, id);
    return true;
  }

  private deleteObject(key: string, VersionId?: string): Promise<DeleteObjectCommandOutput | undefined> {
    const command = new DeleteObjectCommand({ ...this.target(key), VersionId });
    return ifPresent(this.connection.send(command), `remove ${this.locate(key)}`);
  }

  private target(key: string): { Bucket: string; Key: string; ExpectedBucketOwner?: string } {
    checkKey(key);
    return { Bucket: this.bucket, Key: this.prefix + key, ExpectedBucketOwner: this.expectedOwner };
  }

  private getObject(key: string): Promise<GetObjectCommandOutput | undefined> {
    const getting = this.connection.send(new GetObjectCommand(this.target(key))).catch(async (error) => {
      // To credentials that may list only a prefix, Ceph and AWS do not admit that a key is missing.
      if (statusOf(error) === 403 && (await ifAllowed(this.listNames(key, '/')))?.includes(key) === false)
        return undefined;
      throw error;
    });
    return ifPresent(getting, `read ${this.locate(key)}`);
  }

  private async upload(key: string, upload: Upload, signal?: AbortSignal): Promise<void> {
    try {
      await putObject(this.connection, { ...this.target(key), ...this.encryption }, upload, signal);
    } catch (error) {
      signal?.throwIfAborted();
      throw translateS3Error(error, `write ${this.locate(key)}`);
    }
  }

  /** Given a delimiter, each folder is one name, which ends in it. */
  private async listNames(prefix: string, delimiter?: '/'): Promise<string[]> {
    const names: string[] = [];
    for await (const entries of this.pages(prefix, { delimiter }))
      names.push(...entries.keys().map((key) => key.slice(this.prefix.length)));
    return names;
  }

  private async *pages(
    prefix: string,
    { delimiter, allVersions = false }: { delimiter?: '/'; allVersions?: boolean },
  ): AsyncGenerator<Entries> {
    const list = pageLister({
      send: (command) => this.connection.send(command),
      bucket: this.bucket,
      prefix: this.target(prefix).Key,
      expectedOwner: this.expectedOwner,
      allVersions,
    });
    let bookmark: Bookmark | undefined;
    do {
      const { entries, next } = await list({ bookmark, delimiter }).catch((error) => {
        throw translateS3Error(error, `list ${this.locate(prefix)}`);
      });
      yield entries;
      bookmark = next;
    } while (bookmark);
  }
}

async function ifPresent<T>(request: Promise<T>, action: string): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof Error && /^NoSuch(Key|Version)$/.test(error.name)) return undefined;
    throw translateS3Error(error, action);
  }
}

/** Undefined if the store refuses for good. */
async function ifAllowed<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof PermanentError) return undefined;
    throw error;
  }
}
