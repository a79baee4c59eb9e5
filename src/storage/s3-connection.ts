import type { S3Client, ServiceInputTypes, ServiceOutputTypes } from '@aws-sdk/client-s3';
import pRetry from 'p-retry';
import type { S3Command } from './listing/list-page.js';
import { s3OptionsOf } from './location.js';
import { createS3Client } from './s3-client.js';
import { PATH_STYLE_REFUSED, REFUSED_KEYS, type S3Failure, WRONG_REGION } from './s3-errors.js';
import type { S3Options } from './s3-options.js';
import { resolveS3Options } from './s3-profile.js';

/** What a store has said about how one of its buckets must be addressed. */
type Route = Pick<S3Options, 'region' | 'addressing'>;

/** One for the addressing, one for the region, and one to spare. */
const MOST_CORRECTIONS = 3;
const CREDENTIALS_BACKOFF_MS = 200;

const connections = new Map<string, S3Connection>();

/** Callers with the same options share sockets, credentials, and what the store has said of its buckets. */
export function connectS3(given: S3Options, maxAttempts = 4): S3Connection {
  const options = s3OptionsOf(given);
  const variables = Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'));
  const identity = JSON.stringify([options, maxAttempts, variables]);
  const connection = connections.get(identity) ?? new S3Connection(options, maxAttempts);
  connections.set(identity, connection);
  return connection;
}

export class S3Connection {
  /** By bucket. */
  private readonly routes = new Map<string | undefined, Route>();
  /** By route, in JSON. Each client keeps its credentials until they are about to expire. */
  private readonly clients = new Map<string, Promise<S3Client>>();
  private hasHadCredentials = false;

  constructor(
    private readonly options: S3Options,
    private readonly maxAttempts: number,
  ) {}

  /** Sends a command, and again if the store's refusal shows how to put it right. */
  async send<Input extends ServiceInputTypes, Output extends ServiceOutputTypes>(
    command: S3Command<Input, Output>,
    abortSignal?: AbortSignal,
  ): Promise<Output> {
    const { Bucket } = command.input as { Bucket?: string };
    let renewed = false;
    for (let corrections = 0; ; corrections++) {
      const route = this.routes.get(Bucket) ?? {};
      const name = JSON.stringify(route);
      const opening =
        this.clients.get(name) ?? createS3Client({ ...this.options, ...route }, this.maxAttempts);
      this.clients.set(name, opening);
      const forget = () => this.clients.get(name) === opening && this.clients.delete(name);
      const client = await opening.catch((error) => {
        // The profile may be put right before the next job.
        forget();
        throw error;
      });
      await this.awaitCredentials(client, abortSignal);
      try {
        return await client.send(command, { abortSignal });
      } catch (error) {
        const correction = this.correctionIn(error as S3Failure);
        if (correction && corrections < MOST_CORRECTIONS)
          this.routes.set(Bucket, { ...route, ...correction });
        else if (!renewed && REFUSED_KEYS.test((error as Error).name)) {
          // Keys in a file have no expiry date, and may have been replaced since they were read.
          renewed = true;
          forget();
        } else throw error;
      }
    }
  }

  private correctionIn({ name, Region, $metadata, $response }: S3Failure): Route | undefined {
    if (PATH_STYLE_REFUSED.test(name) && this.options.addressing !== 'path') return { addressing: 'virtual' };
    const isMisplaced = [301, 307].includes($metadata?.httpStatusCode ?? 0) || WRONG_REGION.test(name);
    const region = $response?.headers['x-amz-bucket-region'] ?? Region;
    return isMisplaced && region && /^[\w-]+$/.test(region) ? { region } : undefined;
  }

  /** The SDK has one error for "there are none" and "the fetch failed". The second becomes a passing one. */
  private async awaitCredentials(client: S3Client, signal?: AbortSignal): Promise<void> {
    const fetch = () => client.config.credentials();
    try {
      await fetch();
    } catch (error) {
      if ((error as Error).name !== 'CredentialsProviderError') throw error;
      const { credentialsFrom } = await resolveS3Options(this.options);
      if (!credentialsFrom && !this.hasHadCredentials) throw error;
      const backoff = { retries: this.maxAttempts - 1, minTimeout: CREDENTIALS_BACKOFF_MS, signal };
      await pRetry(fetch, backoff).catch(() => {
        signal?.throwIfAborted();
        const origin = credentialsFrom ?? 'the role or file that gave them before';
        throw new Error(`No credentials came from ${origin}: ${(error as Error).message}`);
      });
    }
    this.hasHadCredentials = true;
  }
}
