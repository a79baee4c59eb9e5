import { PermanentError } from '../../base/errors.js';

/** The reads that are kept cannot show which objects are cold. */
export class ColdRefusal extends PermanentError {
  override name = 'ColdRefusal';

  constructor(
    readonly reason: 'no-reads' | 'hole' | 'no-match',
    message: string,
  ) {
    super(message);
  }
}
