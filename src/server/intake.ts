// The server's one producer. All that arrives, by any protocol, leaves in its signals.
import { Draft, Sorter } from '../client/draft.js';
import { createProducer, type Producer } from '../client/producer.js';
import type { TemporalConfig } from '../client/temporal.js';
import { createTemporalTransport } from '../client/temporal-transport.js';
import { type Batch, encodeBodies } from '../counters/batch.js';
import type { CheckedEvent } from '../counters/event.js';
import type { Policy } from '../counters/policy.js';
import { messageOf, UsageError } from '../errors.js';
import type { Logger } from '../log.js';
import { HttpError } from './http-error.js';

/** Events and totals that another producer sealed. */
export interface ForeignBatch extends Omit<Batch, 'body'> {
  totals: CheckedEvent[];
  events: CheckedEvent[];
}

export interface Intake {
  log: Producer['log'];
  /** Throws if a request should be turned away, before anything of it is taken. */
  admit(durable: boolean): void;
  /** Resolves when the events are durable. */
  send(events: CheckedEvent[], idempotencyKey: string | undefined): Promise<void>;
  relay(batch: ForeignBatch): Promise<void>;
  /** The policy without the watchlist's names, which a sender may not read. */
  policy(): Policy | undefined;
  close(): Promise<void>;
}

export interface IntakeOptions {
  temporal: TemporalConfig;
  sliceSeconds: number;
  maxBufferBytes: number;
  log: Logger;
}

const TIME_LIMIT = { timeoutMs: 20_000 };
const FLUSH_INTERVAL_MS = 1000;

export function openIntake({ temporal, sliceSeconds, maxBufferBytes, log }: IntakeOptions): Intake {
  const transport = createTemporalTransport(temporal);
  let outage: string | undefined;
  async function sendAndWatch(batches: Batch[]): Promise<void> {
    try {
      await transport.send(batches);
      outage = undefined;
    } catch (error) {
      outage = messageOf(error);
      throw error;
    }
  }
  const producer = createProducer(
    { ...transport, send: sendAndWatch },
    { maxBufferBytes, flushIntervalMs: FLUSH_INTERVAL_MS, onError: ({ message }) => log.warn(message) },
    sliceSeconds,
  );
  const sorter = new Sorter(sliceSeconds);

  return {
    log: producer.log,
    admit(durable) {
      if (producer.stats().bufferedBytes >= maxBufferBytes)
        throw new HttpError(
          429,
          'The server holds all the events that it can. Nothing was counted; try again.',
        );
      if (durable && outage)
        throw new HttpError(503, 'The server cannot reach Temporal. Nothing was counted; try again.');
    },
    send: (events, idempotencyKey) => producer.send(events, { idempotencyKey, ...TIME_LIMIT }).catch(explain),
    async relay({ producer: id, sequence, totals, events }) {
      const policy = producer.policy();
      if (policy) sorter.follow(policy);
      const draft = new Draft();
      for (const { time, user, action, count } of totals)
        if (count > 0) draft.tally.add(time, user, action, count);
      for (const event of events) draft.add(event, sorter, true);
      for (const { body } of encodeBodies(draft, Infinity))
        await producer.relay({ producer: `http:${id}`, sequence, body }, TIME_LIMIT).catch(explain);
    },
    policy() {
      const policy = producer.policy();
      const keepAll = policy && policy.users.length + policy.actions.length > 0;
      return policy && { sliceSeconds: policy.sliceSeconds, users: [], actions: [], keepAll };
    },
    close: () => producer.close(TIME_LIMIT).finally(transport.close),
  };
}

function explain(error: unknown): never {
  if (error instanceof UsageError) throw new HttpError(413, error.message);
  throw new HttpError(
    503,
    'The events are not durable yet, and may still be counted. A retry under the same Idempotency-Key is safe.',
  );
}
