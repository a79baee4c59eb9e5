import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import {
  CopyObjectCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  type GetObjectCommandOutput,
  HeadObjectCommand,
  type PutObjectCommandInput,
  paginateListObjectsV2,
  type S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { holdsFile } from './files.js';
import { checkKey, splitS3Url } from './location.js';
import { createS3Client } from './s3-client.js';
import { translateS3Error } from './s3-errors.js';
import { putObject, type Upload, withSpooled } from './s3-upload.js';
import type { Location, Storage, StoredFile } from './storage.js';

const REMOVALS_AT_ONCE = 16;

/** Storages are opened often, so those with one store and one identity share connections and credentials. */
const clients = new Map<string, S3Client>();

export async function openS3Storage(location: Location): Promise<Storage> {
  const { endpoint, profile } = location;
  const variables = Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'));
  const identity = JSON.stringify([endpoint, profile, variables]);
  const created = clients.get(identity) ?? (await createS3Client({ endpoint, profile }));
  // Another call may have got there while this one waited.
  const client = clients.get(identity) ?? created;
  clients.set(identity, client);
  return new S3Storage(client, location);
}

class S3Storage implements Storage {
  readonly bucketUrl: string;
  readonly prefix: string;
  private readonly bucket: string;
  private readonly encryption: Pick<PutObjectCommandInput, 'ServerSideEncryption' | 'SSEKMSKeyId'>;

  constructor(
    private readonly client: S3Client,
    { url, encryption }: Location,
  ) {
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

    if (from instanceof S3Storage && from.client === this.client) {
      const CopySource = `${from.bucket}/${from.prefix}${fromKey}`
        .split('/')
        .map(encodeURIComponent)
        .join('/');
      const command = new CopyObjectCommand({ ...this.target(key), ...this.encryption, CopySource });
      const copying = this.client.send(command, { abortSignal: signal });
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
      return (await this.client.send(new HeadObjectCommand(this.target(key)))).ContentLength;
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
    return (await this.listNames(folder, '/')).map((name) => name.slice(folder.length, -1)).sort();
  }

  /** One request a key: stores disagree on the checksum that a batch needs, and some have no batches. */
  async remove(keys: string[]): Promise<void> {
    const removeOne = (key: string): Promise<unknown> =>
      ifPresent(this.client.send(new DeleteObjectCommand(this.target(key))), `remove ${this.locate(key)}`);
    await pMap(keys, removeOne, { concurrency: REMOVALS_AT_ONCE });
  }

  private target(key: string): { Bucket: string; Key: string } {
    checkKey(key);
    return { Bucket: this.bucket, Key: this.prefix + key };
  }

  private getObject(key: string): Promise<GetObjectCommandOutput | undefined> {
    return ifPresent(this.client.send(new GetObjectCommand(this.target(key))), `read ${this.locate(key)}`);
  }

  private async upload(key: string, upload: Upload, signal?: AbortSignal): Promise<void> {
    try {
      await putObject(this.client, { ...this.target(key), ...this.encryption }, upload, signal);
    } catch (error) {
      signal?.throwIfAborted();
      throw translateS3Error(error, `write ${this.locate(key)}`);
    }
  }

  /** Keys or, given a delimiter, folders. */
  private async listNames(prefix: string, Delimiter?: string): Promise<string[]> {
    const { Bucket, Key: Prefix } = this.target(prefix);
    const pages = paginateListObjectsV2(
      { client: this.client },
      { Bucket, Prefix, Delimiter, EncodingType: 'url' },
    );
    const names: string[] = [];
    try {
      for await (const page of pages) {
        const listed = Delimiter
          ? page.CommonPrefixes?.map((entry) => entry.Prefix)
          : page.Contents?.map((entry) => entry.Key);
        for (const name of listed ?? [])
          names.push(decodeListed(name ?? '', page.EncodingType).slice(this.prefix.length));
      }
    } catch (error) {
      throw translateS3Error(error, `list ${this.locate(prefix)}`);
    }
    return names;
  }
}

/** A listing is URL-encoded, with + for a space, only if it says so: some stores ignore the request. */
function decodeListed(name: string, encodingType?: string): string {
  return encodingType === 'url' ? decodeURIComponent(name.replaceAll('+', ' ')) : name;
}

async function ifPresent<T>(request: Promise<T>, action: string): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof Error && error.name === 'NoSuchKey') return undefined;
    throw translateS3Error(error, action);
  }
}
