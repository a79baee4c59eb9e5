import { randomUUID } from 'node:crypto';
import { Client, Connection, isGrpcServiceError } from '@temporalio/client';
import { messageOf } from '../base/errors.js';
import { packParcel } from '../counters/parcel.js';
import { deliverBeforeExit } from '../counters/producer/exit.js';
import { createReporter } from '../counters/producer/problems.js';
import { createProducer, type Producer } from '../counters/producer/producer.js';
import type { Transport } from '../counters/producer/transport.js';
import type { CounterOptions } from '../counters/producer/types.js';
import { COUNTERS_QUEUE, EPOCH_BYTES, EPOCH_SENDS, PARCEL_SIGNAL } from '../workflows/counters-protocol.js';
import { loadTemporalConfig, type TemporalConfig } from './config.js';
import { GRPC_PERMISSION_DENIED } from './connect.js';
import { fetchPolicy } from './policy.js';

const SEND_DEADLINE_MS = 20_000;
const POLICY_DEADLINE_MS = 5000;
/** Keeps an intake that has no parcel yet from ending. Its first parcel ends the delay. */
const START_DELAY_MS = 5000;

export interface TemporalTransport extends Transport {
  /** Ends the calls that are under way, so that they do not keep the process alive. */
  interrupt(): void;
  close(): Promise<void>;
}

/** An app's options, laid over what the TEMPORAL_* variables say. */
export function temporalConfigWith(options: { namespace?: string } = {}): TemporalConfig {
  const configured = loadTemporalConfig();
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const { namespace = configured.namespace, ...connection } = Object.fromEntries(given);
  return { namespace, connectionOptions: { ...configured.connectionOptions, ...connection } };
}

/** An app's producer. It delivers before the process ends, and closes its connection when it is closed. */
export function openTemporalProducer(temporal: TemporalConfig, options: CounterOptions): Producer {
  const transport = createTemporalTransport(temporal);
  const sliceSeconds = Math.floor(Number(process.env.STOCKTAKE_SLICE_SECONDS));
  const producer = createProducer(transport, options, sliceSeconds > 0 ? sliceSeconds : undefined);
  const forgetExit = deliverBeforeExit(producer, createReporter(options.onError), transport.interrupt);
  return {
    ...producer,
    close: (limit) =>
      producer.close(limit).finally(() => {
        forgetExit();
        return transport.close().catch(() => {});
      }),
  };
}

/** Sends batches as signals to this producer's intake workflows. It connects when first used. */
export function createTemporalTransport({ connectionOptions, namespace }: TemporalConfig): TemporalTransport {
  const connection = Connection.lazy({
    ...connectionOptions,
    // No retries but the outbox's, whose timers let the process end and whose sends are counted below.
    interceptors: [],
    channelArgs: { 'grpc.max_reconnect_backoff_ms': 2000 },
  });
  const client = new Client({ connection, namespace });
  const producer = randomUUID();
  let epoch = { workflowId: `intake/${producer}/0`, sends: 0, bytes: 0 };
  let epochs = 0;
  let mayReadClock = true;
  const calls = new Set<AbortController>();

  async function call<T>(limitMs: number, work: () => Promise<T>): Promise<T> {
    const controller = new AbortController();
    calls.add(controller);
    try {
      return await client.withDeadline(Date.now() + limitMs, () =>
        client.withAbortSignal(controller.signal, work),
      );
    } catch (error) {
      const reason = messageOf((error as Error).cause ?? error);
      throw new Error(`Temporal at ${connection.options.address}: ${reason}`);
    } finally {
      calls.delete(controller);
    }
  }

  function beginEpoch(): void {
    epoch = { workflowId: `intake/${producer}/${++epochs}`, sends: 0, bytes: 0 };
  }

  function interrupt(): void {
    for (const controller of calls) controller.abort();
  }

  return {
    async send(batches) {
      const parcel = await packParcel(batches);
      if (epoch.sends >= EPOCH_SENDS || epoch.bytes >= EPOCH_BYTES) beginEpoch();
      epoch.sends++;
      epoch.bytes += parcel.length;
      const { workflowId } = epoch;
      await call(SEND_DEADLINE_MS, () =>
        client.workflow.signalWithStart('intake', {
          workflowId,
          taskQueue: COUNTERS_QUEUE,
          signal: PARCEL_SIGNAL,
          signalArgs: [parcel],
        }),
      );
    },
    fetchPolicy: () => call(POLICY_DEADLINE_MS, () => fetchPolicy(client)),
    // No call of Temporal's tells the time, but a workflow knows when it started. This one takes the next parcels.
    async readClock() {
      if (!mayReadClock) return undefined;
      if (epoch.sends > 0) beginEpoch();
      epoch.sends++;
      const options = { workflowId: epoch.workflowId, taskQueue: COUNTERS_QUEUE, startDelay: START_DELAY_MS };
      return call(SEND_DEADLINE_MS, async () => {
        try {
          const intake = await client.workflow.start('intake', options);
          return (await intake.describe()).startTime.getTime();
        } catch (error) {
          const { cause } = error as Error;
          if (!isGrpcServiceError(cause) || cause.code !== GRPC_PERMISSION_DENIED) throw error;
          // Credentials that may only signal still deliver, by the app's own clock.
          mayReadClock = false;
          return undefined;
        }
      });
    },
    interrupt,
    async close() {
      interrupt();
      await connection.close();
    },
  };
}
