import type { Storage } from '../storage/storage.js';
import { openDestination, type Run } from './run.js';
import { getStaged, missingFromStaging, type Receipt } from './staging.js';

export interface TransferRequest {
  run: Run;
  receipt: string;
}

/** Moves one group's files from staging to the destination. */
export async function transferGroup(
  staging: Storage,
  { run, receipt }: TransferRequest,
  signal: AbortSignal,
): Promise<void> {
  const { files } = await getStaged<Receipt>(staging, receipt);
  const { destination, base } = await openDestination(run.job);
  for (const file of files) {
    signal.throwIfAborted();
    const copied = await destination.copy(staging, file.stagedKey, base + file.key, file, signal);
    // An earlier attempt may have delivered the file and freed it.
    if (!copied && (await destination.size(base + file.key)) !== file.size) {
      throw missingFromStaging(staging, file.stagedKey);
    }
    await staging.remove([file.stagedKey]);
  }
}
