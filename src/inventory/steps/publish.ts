import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, PermanentError } from '../../base/errors.js';
import {
  CHECKSUM_FILE,
  MANIFEST_FILE,
  type Manifest,
  reportFolder,
  symlinkKey,
} from '../../report-format/manifest.js';
import type { Storage } from '../../storage/storage.js';
import { openDestination, type Run } from '../job/run.js';
import { overtaken, reservingFolder } from './folders.js';

/** About half a minute of tries. They are made here, since Temporal's would end by failing the job. */
const SYMLINK_ATTEMPTS = 7;

/**
 * Writes the checksum, which tells readers that the report is whole, and then Hive's list of its files. Nothing
 * after the checksum fails the job: if that list cannot be written, this returns a warning.
 */
export async function publishReport(run: Run, md5: string): Promise<string | undefined> {
  const { destination, base } = await openDestination(run.job);
  const name = reportFolder(run.reportTime);
  const folder = `${base}${name}/`;
  const ownManifest = async (): Promise<Buffer> => {
    const bytes = await destination.get(folder + MANIFEST_FILE);
    if (bytes && createHash('md5').update(bytes).digest('hex') === md5) return bytes;
    throw overtaken(destination, folder);
  };
  const writeChecksum = async (): Promise<Buffer> => {
    const bytes = await ownManifest();
    await destination.put(folder + CHECKSUM_FILE, Buffer.from(`${md5}\n`));
    // A job that was terminated while this attempt was held up may have been cleared up since.
    const isGone = await destination.get(folder + MANIFEST_FILE).then(
      (now) => !now?.equals(bytes),
      () => false,
    );
    if (!isGone) return bytes;
    await destination.remove([folder + CHECKSUM_FILE]);
    throw overtaken(destination, folder);
  };
  // An earlier attempt may have made the report whole, in a store that has filled up since.
  const isWhole = (await destination.size(folder + CHECKSUM_FILE)) !== undefined;
  const manifest = await (isWhole ? ownManifest() : reservingFolder(run, writeChecksum));
  return writeSymlink(destination, base, name, JSON.parse(manifest.toString()));
}

async function writeSymlink(
  destination: Storage,
  base: string,
  name: string,
  { files }: Manifest,
): Promise<string | undefined> {
  const key = base + symlinkKey(name);
  // Hive and Trino take each line literally, so a directory's URL must not be percent-encoded.
  const root = decodeURIComponent(destination.bucketUrl);
  const lines = files.map((file) => `${root}/${file.key}`);
  for (let attempt = 1; ; attempt++) {
    try {
      await destination.put(key, Buffer.from(lines.join('\n')));
      // The report may have been pruned while this attempt was held up. A list of files that are gone fails Hive's queries.
      if ((await destination.size(`${base}${name}/${CHECKSUM_FILE}`)) === undefined)
        await destination.remove([key]);
      return undefined;
    } catch (error) {
      if (error instanceof PermanentError || attempt === SYMLINK_ATTEMPTS)
        return `The report is whole, but Hive and Athena will not find it without ${destination.locate(key)}: ${messageOf(error)}`;
      await sleep(250 * 2 ** attempt);
    }
  }
}
