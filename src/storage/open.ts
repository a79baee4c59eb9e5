import { DirectoryStorage } from './directory.js';
import { isS3 } from './location.js';
import type { Location, Storage } from './storage.js';

/** Touches nothing until the storage is used. The AWS SDK is slow to load, so only S3 locations do. */
export async function openStorage(location: Location): Promise<Storage> {
  if (!isS3(location)) return new DirectoryStorage(location.url);
  const { S3Storage } = await import('./s3.js');
  return new S3Storage(location);
}
