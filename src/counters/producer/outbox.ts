import { PermanentError } from '../../base/errors.js';
import type { Batch } from '../batch.js';
import type { ServerClock } from './clock.js';
import { inBackground } from './timers.js';
import type { Transport } from './transport.js';

interface Entry {
  batch: Batch;
  finish?: (body: string) => string;
  settle(error?: Error): void;
}

/** The characters of one send. Larger signals overflow the buffer that Temporal keeps for a busy workflow. */
const SEND_LENGTH = 400_000;
const SENDS_IN_FLIGHT = 2;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 2000;
/** What a batch takes besides its body. */
const BATCH_OVERHEAD = 400;

/** Sends batches until they are durable. Those that gather while a send is under way share the next. */
export class Outbox {
  /** An estimate of the memory held. */
  bytes = 0;
  /** Why the last send failed, until one succeeds. */
  failure: unknown;
  readonly #transport: Transport;
  readonly #clock: ServerClock;
  readonly #onOutage: (error: unknown) => void;
  readonly #waiting: Entry[] = [];
  #senders = 0;
  #stopped: Error | undefined;

  /** `onOutage` hears of the first of each run of failures. */
  constructor(transport: Transport, clock: ServerClock, onOutage: (error: unknown) => void) {
    this.#transport = transport;
    this.#clock = clock;
    this.#onOutage = onOutage;
  }

  /**
   * Resolves when the batch is durable. Rejects only if it was refused for good, or the outbox has stopped.
   * `finish` may change the body once, after the clock has been checked and before the batch is first sent.
   */
  deliver(batch: Batch, finish?: Entry['finish']): Promise<void> {
    const bytes = batch.body.length + BATCH_OVERHEAD;
    this.bytes += bytes;
    return new Promise((resolve, reject) => {
      const settle = (error?: Error): void => {
        this.bytes -= bytes;
        if (error) reject(error);
        else resolve();
      };
      this.#waiting.push({ batch, finish, settle });
      if (this.#senders < SENDS_IN_FLIGHT) void this.#sendAll();
    });
  }

  /** Gives up on all that has not been delivered. */
  stop(): void {
    this.#stopped = new Error('The client was closed.');
    for (const entry of this.#waiting.splice(0)) entry.settle(this.#stopped);
  }

  async #sendAll(): Promise<void> {
    this.#senders++;
    while (this.#waiting.length > 0) {
      let length = 0;
      const beyond = this.#waiting.findIndex(({ batch }, index) => {
        length += batch.body.length + batch.producer.length;
        return index > 0 && length > SEND_LENGTH;
      });
      const entries = this.#waiting.splice(0, beyond === -1 ? Infinity : beyond);
      const error = await this.#send(entries);
      for (const entry of entries) entry.settle(error);
    }
    this.#senders--;
  }

  async #send(entries: Entry[]): Promise<Error | undefined> {
    let batches: Batch[] | undefined;
    for (let delay = FIRST_RETRY_MS; !this.#stopped; delay = Math.min(2 * delay, LONGEST_RETRY_MS)) {
      try {
        if (!batches) {
          await this.#clock.check();
          if (this.#stopped) break;
          batches = entries.map(({ batch, finish }) =>
            finish ? { ...batch, body: finish(batch.body) } : batch,
          );
        }
        await this.#transport.send(batches);
        this.failure = undefined;
        return undefined;
      } catch (error) {
        if (error instanceof PermanentError) {
          this.failure = undefined;
          return error;
        }
        if (this.#stopped) break;
        if (this.failure === undefined) this.#onOutage(error);
        this.failure = error;
      }
      await new Promise((resolve) => inBackground(setTimeout(resolve, delay * (0.5 + Math.random() / 2))));
    }
    return this.#stopped;
  }
}
