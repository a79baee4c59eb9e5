// The client that only logs, through Temporal. It is all of the package stocktake-client's main entry.
import type { ConnectionOptions } from '@temporalio/client';
import type { Counter, CounterOptions } from '../counters/producer/types.js';
import { openTemporalProducer, temporalConfigWith } from '../temporal/transport.js';

export type { EventOptions, Name } from '../counters/event.js';
export { CounterError } from '../counters/producer/problems.js';
export type { Counter, CounterStats, TimeLimit } from '../counters/producer/types.js';

export interface TemporalClientOptions extends CounterOptions {
  /** Laid over what the TEMPORAL_* variables say: `address`, `namespace`, `tls`, `apiKey` and `metadata`. */
  temporal?: ConnectionOptions & { namespace?: string };
}

/** Returns at once, and connects in the background. `Action` may be a union of the app's action names. */
export function createClient<Action extends string = string>(
  options: TemporalClientOptions = {},
): Counter<Action> {
  const { log, flush, stats, close } = openTemporalProducer(temporalConfigWith(options.temporal), options);
  return { log, flush, stats, close };
}
