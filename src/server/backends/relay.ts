// The server's one producer. All that arrives, by any protocol, leaves in its signals.

import { UsageError } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { Batch } from '../../counters/batch.js';
import type { CheckedEvent } from '../../counters/event.js';
import type { Policy } from '../../counters/policy.js';
import { Draft, Sorter } from '../../counters/producer/draft.js';
import { createPrinter } from '../../counters/producer/problems.js';
import { createProducer, type Producer } from '../../counters/producer/producer.js';
import type { TemporalConfig } from '../../temporal/config.js';
import { createTemporalTransport } from '../../temporal/transport.js';
import { HttpError } from '../http/http-error.js';

/** What becomes one batch, and so is counted whole or not at all. */
export interface Submission {
  /** Submissions with the same identity are counted once. */
  identity?: Omit<Batch, 'body'>;
  events: CheckedEvent[];
  /** Counts that a client has added up already. */
  totals?: CheckedEvent[];
}

export interface Relay {
  logAt: Producer['logAt'];
  stats: Producer['stats'];
  /** Books the memory of a request's body, and gives a function that frees it. Throws if there is no room. */
  hold(bytes: number): () => void;
  /** Throws if a request should be turned away, before anything of it is taken. */
  admit(wantsDurable: boolean): void;
  /** Resolves when the events are durable. */
  submit(submission: Submission): Promise<void>;
  /** The policy without the watchlist's names, which a sender may not read. */
  policy(): Policy | undefined;
  close(): Promise<void>;
}

export interface RelayOptions {
  temporal: TemporalConfig;
  sliceSeconds: number;
  maxBufferBytes: number;
  log: Logger;
}

const TIME_LIMIT = { timeoutMs: 20_000 };
/** So few gain nothing from being added up. Sent whole, they are watched from the moment the list says so. */
const FEW_EVENTS = 100;
/** About how much more memory than its JSON a request takes while it waits. */
const PARSED_GROWTH = 3;

export function openRelay({ temporal, sliceSeconds, maxBufferBytes, log }: RelayOptions): Relay {
  const transport = createTemporalTransport(temporal);
  const sorter = new Sorter(sliceSeconds);
  let heldBytes = 0;
  let isFailing = false;
  const producer = createProducer(
    {
      async send(batches) {
        await transport.send(batches).catch((error) => {
          isFailing = true;
          throw error;
        });
        isFailing = false;
      },
      async fetchPolicy() {
        const policy = await transport.fetchPolicy();
        if (policy) sorter.follow(policy);
        return policy;
      },
    },
    { maxBufferBytes, onError: createPrinter((line) => log.warn(line)) },
    sliceSeconds,
  );

  return {
    logAt: producer.logAt,
    stats: producer.stats,
    hold(bytes) {
      if (heldBytes * PARSED_GROWTH >= maxBufferBytes) throw overloaded();
      heldBytes += bytes;
      return () => {
        heldBytes -= bytes;
      };
    },
    admit(wantsDurable) {
      if (producer.stats().bufferedBytes >= maxBufferBytes) throw overloaded();
      if (wantsDurable && isFailing)
        throw new HttpError(503, 'The server cannot reach Temporal. Nothing was counted; try again.');
    },
    submit({ identity, events, totals = [] }) {
      const draft = new Draft();
      for (const { time, user, action, count } of totals)
        if (count > 0) draft.tally.add(time, user, action, count);
      if (events.length <= FEW_EVENTS) draft.events.push(...events.filter(({ count }) => count > 0));
      else for (const event of events) draft.add(event, sorter, true);
      return producer.send(draft, { identity, ...TIME_LIMIT }).catch(explain);
    },
    policy() {
      const policy = producer.policy();
      const keepAll = policy && policy.users.length + policy.actions.length > 0;
      return policy && { sliceSeconds: policy.sliceSeconds, users: [], actions: [], keepAll };
    },
    close: () => producer.close(TIME_LIMIT).finally(transport.close),
  };
}

function overloaded(): HttpError {
  return new HttpError(429, 'The server holds all the events that it can. Nothing was counted; try again.');
}

function explain(error: unknown): never {
  if (error instanceof UsageError) throw new HttpError(413, error.message);
  throw new HttpError(
    503,
    'The events are not durable yet, and may still be counted. A retry under the same Idempotency-Key is safe.',
  );
}
