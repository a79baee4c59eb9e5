import { createHash } from 'node:crypto';
import { z } from 'zod';
import { messageOf } from '../base/errors.js';
import {
  CHECKSUM_FILE,
  DETAILS_FILE,
  MANIFEST_FILE,
  type Manifest,
  type ReportDetails,
} from '../report-format/manifest.js';
import { detailsSchema, manifestSchema } from '../report-format/schemas.js';
import type { Storage } from '../storage/storage.js';
import { DamagedReportError } from './damage.js';

/** Room for about 300,000 data files. */
const MAX_BYTES = 64 * 2 ** 20;

/**
 * The last part of a key in a manifest. The rest says where the report was written, which need not be where
 * it is now, and is never followed.
 */
export function dataFileName(key: string): string {
  return key.slice(key.lastIndexOf('/') + 1);
}

/** Undefined if the report is not finished. `folder` is empty or ends in a slash, here and below. */
export async function readChecksum(storage: Storage, folder: string): Promise<string | undefined> {
  return (await readSmallFile(storage, folder + CHECKSUM_FILE))?.toString().trim().toLowerCase();
}

/** Reads the manifest of a finished report. */
export async function readManifest(
  storage: Storage,
  folder: string,
): Promise<Manifest & { checksum: string }> {
  const checksum = await readChecksum(storage, folder);
  if (checksum === undefined)
    throw damaged(storage, folder + CHECKSUM_FILE, 'missing, so the report is not finished');
  const bytes = await readSmallFile(storage, folder + MANIFEST_FILE);
  if (!bytes) throw damaged(storage, folder + MANIFEST_FILE, 'missing');
  if (createHash('md5').update(bytes).digest('hex') !== checksum) {
    throw damaged(storage, folder + MANIFEST_FILE, `does not match ${CHECKSUM_FILE}`);
  }
  return { ...parse(storage, folder + MANIFEST_FILE, bytes, manifestSchema), checksum };
}

/** The manifest, if there is one, of a report that has no checksum. */
export async function readUnfinishedManifest(
  storage: Storage,
  folder: string,
): Promise<Manifest | undefined> {
  const bytes = await readSmallFile(storage, folder + MANIFEST_FILE);
  return bytes && parse(storage, folder + MANIFEST_FILE, bytes, manifestSchema);
}

/** Undefined for a report that another program wrote. */
export async function readDetails(storage: Storage, folder: string): Promise<ReportDetails | undefined> {
  const bytes = await readSmallFile(storage, folder + DETAILS_FILE);
  return bytes && parse(storage, folder + DETAILS_FILE, bytes, detailsSchema);
}

async function readSmallFile(storage: Storage, key: string): Promise<Buffer | undefined> {
  const stream = await storage.open(key);
  if (!stream) return undefined;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > MAX_BYTES) throw damaged(storage, key, `larger than ${MAX_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function parse<T>(storage: Storage, key: string, bytes: Buffer, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(bytes.toString()));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    throw damaged(
      storage,
      key,
      issue ? `${z.core.toDotPath(issue.path)} ${issue.message}` : messageOf(error),
    );
  }
}

function damaged(storage: Storage, key: string, problem: string): DamagedReportError {
  return new DamagedReportError([{ file: storage.locate(key), problem }]);
}
