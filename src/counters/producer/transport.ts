import type { Batch } from '../batch.js';
import type { Policy } from '../policy.js';

/** How a producer reaches the workers. Each call settles within a time limit of its own. */
export interface Transport {
  /** Resolves once the batches are durable. After any error but a PermanentError they are sent again. */
  send(batches: Batch[]): Promise<void>;
  /** Undefined if there is none yet. */
  fetchPolicy(): Promise<Policy | undefined>;
  /** The server's time, or undefined if it does not tell. Nothing is sent while this fails. */
  readClock?(): Promise<number | undefined>;
}
