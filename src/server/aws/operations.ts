// Put, Get, List and DeleteBucketInventoryConfiguration, for a caller who may inventory the bucket.

import type { Client } from '@temporalio/client';
import { CONFIGURATION_ID, jobId } from '../../inventory/job/build.js';
import { ConfigurationError, jobOf, parseConfiguration } from '../../inventory/job/configuration.js';
import { prefixed } from '../../storage/location.js';
import { type Prefixed, s3OptionsShape } from '../../storage/s3-options.js';
import {
  deleteConfiguration,
  getConfiguration,
  listConfigurations,
  noSuchConfiguration,
  putConfiguration,
} from '../../temporal/configurations.js';
import type { Backends } from '../backends/backends.js';
import { type AccessKey, checkMayWrite } from './keys.js';
import { PAGE_SIZE } from './limits.js';
import { S3Error } from './s3-error.js';
import { awsMembers, readConfiguration, writeDocument } from './xml.js';

const DESTINATION_OPTIONS = Object.keys(
  prefixed('Destination', s3OptionsShape),
) as (keyof Prefixed<'Destination'>)[];

export interface Call {
  method: string;
  key: AccessKey;
  bucket: string;
  id: string | undefined;
  continuationToken: string | undefined;
  body: Buffer;
  /** Throws if the source lacks the bucket, or would give the key another under its name. */
  checkBucket(): Promise<void>;
}

export interface Outcome {
  status: number;
  xml?: string;
}

export async function perform(call: Call, withTemporal: Backends['withTemporal']): Promise<Outcome> {
  const { method, bucket, id } = call;
  if (method === 'GET' && id === undefined) return withTemporal((client) => list(client, call));
  if (id === undefined || !CONFIGURATION_ID.test(id))
    throw new S3Error(
      'InvalidArgument',
      'Give an id of 1 to 64 letters, digits, dots, hyphens or underscores.',
    );
  if (method === 'PUT') return put(call, withTemporal);
  try {
    const { configuration } = await withTemporal((client) => getConfiguration(client, bucket, id));
    // A reconciliation is no inventory, so this API neither shows nor removes it.
    if (configuration.Reconcile) throw noSuchConfiguration(bucket, id);
    if (method === 'DELETE') {
      await withTemporal((client) => deleteConfiguration(client, bucket, id));
      return { status: 204 };
    }
    return { status: 200, xml: writeDocument('InventoryConfiguration', awsMembers(configuration)) };
  } catch (error) {
    if (error instanceof ConfigurationError) await call.checkBucket();
    throw error;
  }
}

async function put(
  { key, bucket, id, body, checkBucket }: Call,
  withTemporal: Backends['withTemporal'],
): Promise<Outcome> {
  const wanted = parseConfiguration(bucket, readConfiguration(body), { awsOnly: true });
  if (wanted.Id !== id)
    throw new S3Error('InvalidArgument', `The id in the URL is not "${wanted.Id}", as in the body.`);
  checkMayWrite(key, jobOf(bucket, wanted).destination.url);
  await withTemporal(async (client) => {
    const earlier = await getConfiguration(client, bucket, id).catch((error) => {
      if (!(error instanceof ConfigurationError)) throw error;
      return checkBucket();
    });
    if (earlier?.configuration.Reconcile)
      throw new S3Error('InvalidArgument', `The id "${id}" is taken by a reconciliation. Choose another.`);
    // The source and the limits that an operator has set are not for this caller to see, nor to remove.
    const kept = { ...earlier?.configuration, Filter: undefined, OptionalFields: undefined };
    const merged = { ...kept, ...wanted };
    // The operator's store and credentials are for the operator's folder. The key's destinations are at the workers' store.
    const isSamePlace = jobId(jobOf(bucket, merged)) === earlier?.job;
    if (!isSamePlace) for (const name of DESTINATION_OPTIONS) merged[name] = undefined;
    // Keep removes reports, so the caller may neither aim it at another folder nor make it act sooner.
    if (!isSamePlace || kept.Schedule?.Frequency !== wanted.Schedule.Frequency) merged.Keep = undefined;
    await putConfiguration(client, bucket, merged);
  });
  return { status: 200 };
}

/** A token is the last id of the page before, so pages hold steady while configurations come and go. */
async function list(client: Client, { bucket, continuationToken, checkBucket }: Call): Promise<Outcome> {
  const after = continuationToken && Buffer.from(continuationToken, 'base64url').toString();
  if (continuationToken && !CONFIGURATION_ID.test(after ?? ''))
    throw new S3Error('InvalidArgument', 'The continuation token is not one that this server gave.');
  const found = await listConfigurations(client, {
    bucket,
    after,
    limit: PAGE_SIZE + 1,
    inventoriesOnly: true,
  });
  if (found.length === 0) await checkBucket();
  const page = found.slice(0, PAGE_SIZE).map(({ configuration }) => configuration);
  const last = found.length > PAGE_SIZE ? page.at(-1) : undefined;
  const result = {
    ContinuationToken: continuationToken,
    InventoryConfiguration: page.map(awsMembers),
    IsTruncated: last !== undefined,
    NextContinuationToken: last && Buffer.from(last.Id).toString('base64url'),
  };
  return { status: 200, xml: writeDocument('ListInventoryConfigurationsResult', result) };
}
