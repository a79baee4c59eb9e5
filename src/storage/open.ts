import { DirectoryStorage } from './directory.js';
import { isS3 } from './location.js';
import type { Location, Storage } from './storage.js';

/** Touches nothing until the storage is used. The AWS SDK is slow to load, so only S3 locations do. */
export async function openStorage(location: Location): Promise<Storage> {
  if (!isS3(location)) return new DirectoryStorage(location.url);
  const { S3Storage } = await import('./s3.js');
  return new S3Storage(location);
}

/** A directory, or an S3 location with the endpoint that it will really be sought at. */
export async function placeOf(location: Location): Promise<string> {
  if (!isS3(location)) return location.url;
  const { endpoint } = await (await import('./s3-profile.js')).resolveS3Options(location);
  return `${location.url} at ${endpoint ? new URL(endpoint).origin : 'AWS'}`;
}
