import { PermanentError } from '../../base/errors.js';
import type { Storage } from '../../storage/storage.js';
import { openDestination, type Run } from '../job/run.js';
import { type DataFile, getReceipts, missingFromStaging } from '../job/staging.js';
import { clearIfEnded } from './clear.js';

export interface TransferRequest {
  run: Run;
  receipts: [string, ...string[]];
}

/** Moves some groups' files from staging to the destination. */
export async function transferGroups(
  staging: Storage,
  { run, receipts }: TransferRequest,
  signal: AbortSignal,
): Promise<void> {
  const files = (await getReceipts(staging, receipts)).flatMap((receipt) => receipt.files);
  const { destination, base } = await openDestination(run.job);
  const deliver = async (file: DataFile): Promise<void> => {
    signal.throwIfAborted();
    const { place, key } = file.origin;
    const copied = await destination.copy(
      { staging, destination }[place],
      key,
      base + file.key,
      file,
      signal,
    );
    // An earlier attempt may have delivered the file and freed it.
    if (!copied && (await destination.size(base + file.key)) !== file.size) {
      if (place === 'staging') throw missingFromStaging(staging, key);
      throw new PermanentError(
        `${destination.locate(key)} was removed just as it was being reused. Run the job again.`,
      );
    }
    if (place === 'staging') await staging.remove([key]);
  };
  try {
    // One at a time: after a refusal, nothing more is on its way.
    for (const file of files) await deliver(file);
  } finally {
    await clearIfEnded(staging, run, receipts[0]);
  }
}
