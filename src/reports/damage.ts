import { PermanentError } from '../base/errors.js';

export interface Damage {
  /** The s3:// URL or the path. */
  file: string;
  problem: string;
}

/** A report that cannot be trusted. */
export class DamagedReportError extends PermanentError {
  override name = 'DamagedReportError';

  constructor(readonly damage: Damage[]) {
    const lines = damage.slice(0, 20).map(({ file, problem }) => `  ${file}: ${problem}`);
    if (damage.length > lines.length) lines.push('  ... and more, which `stocktake report verify` lists');
    super(['The report is damaged. Restore these files, or take a new inventory.', ...lines].join('\n'));
  }
}
