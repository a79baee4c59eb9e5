import { access, constants, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { PermanentError } from '../base/errors.js';
import { type Settings, stagingLocation } from '../settings/settings.js';
import { openStorage } from '../storage/open.js';
import type { Storage } from '../storage/storage.js';

/** The path of a folder in the data directory, once it is there and can be written to. */
export async function dataFolder({ dataDir }: Settings, name: string): Promise<string> {
  const path = join(dataDir, name);
  try {
    await mkdir(path, { recursive: true });
    await access(path, constants.W_OK);
    return path;
  } catch (error) {
    throw new PermanentError(
      `Cannot write to the data directory ${dataDir} (${(error as NodeJS.ErrnoException).code} on ${path}). ` +
        'Make it writable, or set STOCKTAKE_DATA_DIR to a directory that is.',
    );
  }
}

/** The staging of one set of workers. */
export async function openStaging(settings: Settings, folder: string): Promise<Storage> {
  if (!settings.staging) await dataFolder(settings, 'staging');
  return openStorage(stagingLocation(settings, folder));
}
