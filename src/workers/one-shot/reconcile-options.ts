// What `reconcile` takes and gives. It is apart from the code, so that the library's types need none of Temporal's.
import type { SourceFlags } from '../../inventory/sources/choose.js';
import type { Reconciled } from '../../reconcile/job/run.js';
import type { Prefixed } from '../../storage/s3-options.js';
import type { InventoryOptions } from './inventory-options.js';

type Controls =
  'resume' | 'restart' | 'settings' | 'signal' | 'onProgress' | 'progressIntervalMs' | 'onNotice';

/** Each option is the flag of `stocktake reconcile` with the same name, or else as in `runInventory`. */
export interface ReconcileOptions
  extends SourceFlags,
    Prefixed<'with'>,
    Prefixed<'to'>,
    Pick<InventoryOptions, 'bucket' | 'id' | 'to' | 'rowsPerSecond' | Controls> {
  with: string;
  /** A duration, such as `24h`. */
  grace?: string;
  ignore?: string[];
  force?: boolean;
}

export interface ReconcileResult extends Reconciled {
  seconds: number;
}
