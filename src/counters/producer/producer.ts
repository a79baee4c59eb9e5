// Adding up, batching and retrying. Nothing here or below it knows of Temporal or needs Node.js.

import { messageOf, UsageError } from '../../base/errors.js';
import { type Batch, type Counts, encodeBodies, retimeBody } from '../batch.js';
import { checkEvent, type EventOptions, futureProblem, MAX_FUTURE_MS, type Name } from '../event.js';
import type { Policy } from '../policy.js';
import { Accounts } from './accounts.js';
import { type Correction, ServerClock, steadyNow } from './clock.js';
import { Draft, Sorter } from './draft.js';
import { Outbox } from './outbox.js';
import { CounterError, createReporter } from './problems.js';
import { inBackground, isDoneWithin, LONGEST_TIMER_MS } from './timers.js';
import type { Transport } from './transport.js';
import type { Counter, CounterOptions, CounterStats, TimeLimit } from './types.js';

export interface Producer extends Counter {
  /** `log`, for a caller with many events at once: reading the clock is a fifth of its cost. */
  logAt(now: number, ...event: Parameters<Counter['log']>): void;
  /**
   * Resolves when the counts are durable. They travel as one batch, so all are counted or none, and under one
   * identity they are counted once however often they are sent. Throws UsageError if they pass MAX_SEND_BYTES,
   * and a CounterError if the buffer is full or the time runs out; after a timeout they may still be counted.
   */
  send(counts: Counts, options?: TimeLimit & { identity?: Omit<Batch, 'body'> }): Promise<void>;
  /** The policy last fetched. */
  policy(): Policy | undefined;
  /** Fetches the policy now. It never rejects. */
  refreshPolicy(): Promise<void>;
}

const MAX_SEND_BYTES = 1024 * 1024;

const DEFAULTS = { flushIntervalMs: 3000, maxBufferBytes: 256 * 1024 * 1024, timeoutMs: 30_000 };
const POLICY_INTERVAL_MS = 10_000;
/** How far off a clock is supposed to be at most, until it has been compared: a wrong zone and a wrong day. */
const MAX_SKEW_MS = 48 * 3_600_000;
const NO_OPTIONS = {};

/** `sliceSeconds` serves until the policy arrives. The default divides most lengths that workers would use. */
export function createProducer(
  transport: Transport,
  options: CounterOptions = {},
  sliceSeconds = 60,
): Producer {
  const { flushIntervalMs = DEFAULTS.flushIntervalMs, maxBufferBytes = DEFAULTS.maxBufferBytes } = options;
  // Such as NaN from an unset variable, with which every event would be dropped.
  for (const [name, value] of Object.entries({ flushIntervalMs, maxBufferBytes }))
    if (!(value >= 0)) throw new UsageError(`${name} must be a number of 0 or more, not ${value}.`);
  const id = crypto.randomUUID();
  const report = createReporter(options.onError);
  const accounts = new Accounts(report);
  const { totals } = accounts;
  const sorter = new Sorter(sliceSeconds);
  const clock = new ServerClock(transport.readClock);
  const outbox = new Outbox(transport, clock, (error) =>
    report(
      new CounterError(
        'undelivered',
        accounts.pending,
        `Cannot deliver events, and will keep trying: ${messageOf(error)}`,
      ),
    ),
  );
  // A wrong clock moves the events that it stamped, and not those whose time the app gave, so they are kept apart.
  let [stamped, given] = [new Draft(), new Draft()];
  /** The offset by which the draft's events are stamped. The clock may have learnt a better one since. */
  let offset = 0;
  let origin: number | undefined;
  let sequence = 0;
  let policy: Policy | undefined;
  let closed = false;
  /** Drafts that have been sealed and not yet encoded. */
  let sealedBytes = 0;
  let encoding: Promise<unknown> = Promise.resolve();
  let delivery: Promise<unknown> = Promise.resolve();

  const bufferedBytes = (): number => stamped.bytes + given.bytes + sealedBytes + outbox.bytes;

  function logAt(now: number, user: Name, action: Name, extra?: string | EventOptions): void {
    const isPlain = extra === undefined && typeof user === 'string' && typeof action === 'string';
    if (isPlain && !closed && stamped.repeat(now + offset, user, action, sorter)) totals.logged++;
    else checkAndAdd(now, user, action, extra);
  }

  function checkAndAdd(now: number, user: Name, action: Name, extra?: string | EventOptions): void {
    try {
      const eventOptions = extra == null ? NO_OPTIONS : typeof extra === 'object' ? extra : { detail: extra };
      const draft = (eventOptions as EventOptions).time == null ? stamped : given;
      const serverNow = now + (draft === given ? clock.offset : offset);
      // Until the clocks have been compared, a time that seems to be in the future may be right.
      const benefit = draft === given && !clock.isKnown ? MAX_SKEW_MS : 0;
      const event = checkEvent(user, action, eventOptions, serverNow + benefit, now);
      const mayBeRefused = event.time > serverNow + MAX_FUTURE_MS;
      totals.logged += event.count;
      if (closed) {
        accounts.drop(event.count, 'log() was called after close().');
        accounts.reportDrops();
      } else if (!draft.add(event, sorter, bufferedBytes() < maxBufferBytes, mayBeRefused)) {
        accounts.drop(event.count, 'The buffer is full (maxBufferBytes).');
      } else if (draft.isLarge || draft.bytes >= maxBufferBytes / 4) {
        seal();
      }
    } catch (error) {
      accounts.refuse(error instanceof UsageError ? error.message : 'Its options could not be read.');
    }
  }

  /** Starts new drafts, and has the last ones delivered. */
  function seal(): void {
    const { openedAt, earliest, latest } = stamped;
    const stamp = { offset, origin, from: openedAt, to: steadyNow(), earliest, latest };
    const latestGiven = given.latest;
    deliverDraft(stamped, () => clock.correctStamped(stamp));
    deliverDraft(given, () => clock.correctGiven(latestGiven));
    [stamped, given, offset, origin] = [new Draft(), new Draft(), clock.offset, clock.origin];
  }

  /** Turns it into batches, one in each turn of the event loop. */
  function deliverDraft(draft: Draft, correction: () => Correction | undefined): void {
    if (draft.bytes === 0) return;
    sealedBytes += draft.bytes;
    const encoded = encoding.then(async () => {
      const deliveries: Promise<void>[] = [];
      for (const { body, events } of encodeBodies(draft)) {
        if (deliveries.length > 0) await new Promise((resolve) => setTimeout(resolve));
        deliveries.push(deliverBatch(body, { events }, correction));
      }
      sealedBytes -= draft.bytes;
      return deliveries;
    });
    encoding = encoded;
    const earlier = delivery;
    delivery = encoded.then((deliveries) => Promise.all(deliveries)).then(() => earlier);
  }

  function deliverBatch(
    body: string,
    held: { events: number },
    correction: () => Correction | undefined,
  ): Promise<void> {
    const refuse = (time: number, count: number): void => {
      held.events -= count;
      totals.logged -= count;
      accounts.refuse(futureProblem(new Date(time)));
    };
    const delivered = outbox.deliver({ producer: id, sequence: sequence++, body }, (unfinished) => {
      const retime = correction();
      return retime ? retimeBody(unfinished, retime, refuse) : unfinished;
    });
    return accounts.follow(delivered, held);
  }

  function timeoutError(events: number, timeoutMs: number): CounterError {
    const reason = outbox.failure === undefined ? '.' : `: ${messageOf(outbox.failure)}`;
    return new CounterError(
      'undelivered',
      events,
      `Could not deliver ${events} of the events within ${timeoutMs} ms${reason}`,
    );
  }

  async function flush({ timeoutMs = DEFAULTS.timeoutMs }: TimeLimit = {}): Promise<void> {
    const endFlush = accounts.beginFlush();
    seal();
    const done = await isDoneWithin(timeoutMs, delivery);
    accounts.reportDrops();
    if (!done) throw timeoutError(accounts.pending, timeoutMs);
    endFlush();
  }

  const send: Producer['send'] = async (counts, { identity, timeoutMs = DEFAULTS.timeoutMs } = {}) => {
    const [encoded] = encodeBodies(counts, Infinity);
    if (!encoded) return;
    const { body, events } = encoded;
    if (body.length > MAX_SEND_BYTES / 3 && new TextEncoder().encode(body).length > MAX_SEND_BYTES)
      throw new UsageError('These events take more than 1 MiB once added up. Send fewer at a time.');
    if (bufferedBytes() >= maxBufferBytes)
      throw new CounterError('overloaded', events, 'The buffer is full (maxBufferBytes). Try again later.');
    totals.logged += events;
    const delivered = outbox.deliver({ ...(identity ?? { producer: id, sequence: sequence++ }), body });
    const [earlier, settled] = [delivery, accounts.follow(delivered, encoded)];
    delivery = settled.then(() => earlier);
    if (!(await isDoneWithin(timeoutMs, settled))) throw timeoutError(events, timeoutMs);
    await delivered;
  };

  let refreshing = Promise.resolve();
  /** Fetches take turns, so that a slow answer never replaces a newer one. */
  function refreshPolicy(): Promise<void> {
    refreshing = refreshing.then(async () => {
      policy = (await transport.fetchPolicy().catch(() => undefined)) ?? policy;
      if (policy) sorter.follow(policy);
      clearTimeout(policyTimer);
      if (!closed)
        policyTimer = inBackground(setTimeout(refreshPolicy, POLICY_INTERVAL_MS / (policy ? 1 : 10)));
    });
    return refreshing;
  }

  let policyTimer = inBackground(setTimeout(refreshPolicy));
  const flushTimer = inBackground(
    setInterval(
      () => {
        accounts.reportDrops();
        // While sends are slow or failing, adding up in the draft takes less memory than more batches would.
        if (outbox.failure === undefined && outbox.bytes < MAX_SEND_BYTES) seal();
      },
      Math.min(flushIntervalMs, LONGEST_TIMER_MS),
    ),
  );

  return {
    log: (user, action, extra) => logAt(Date.now(), user, action, extra),
    logAt,
    flush,
    send,
    policy: () => policy,
    refreshPolicy,
    stats: (): CounterStats => ({ ...totals, pending: accounts.pending, bufferedBytes: bufferedBytes() }),
    async close(limit) {
      closed = true;
      clearInterval(flushTimer);
      clearTimeout(policyTimer);
      try {
        await flush(limit);
      } finally {
        outbox.stop();
      }
    },
  };
}
