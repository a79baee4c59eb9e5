/** What a client reports to `onError`, and what `flush()` rejects with. */
export class CounterError extends Error {
  override name = 'CounterError';
  /**
   * `invalid`: an event was refused. `dropped`: events were lost, because the buffer was full or the client closed.
   * `undelivered`: events are not durable yet, and the client keeps trying. `overloaded`: `send()` took nothing.
   */
  readonly kind: 'invalid' | 'dropped' | 'undelivered' | 'overloaded';
  /** How many events it concerns. */
  readonly events: number;

  constructor(kind: CounterError['kind'], events: number, message: string) {
    super(message);
    this.kind = kind;
    this.events = events;
  }
}

export type ErrorCallback = (error: CounterError) => void;

const LINES_A_MINUTE = 10;

/** Wraps the app's callback so that nothing it does can make `log()` throw or recur. */
export function createReporter(
  callback: ErrorCallback = createPrinter((line) => console.error(`stocktake: ${line}`)),
): ErrorCallback {
  let reporting = false;
  return (error) => {
    if (reporting) return;
    reporting = true;
    try {
      Promise.resolve(callback(error)).catch(() => {});
    } catch {
      // There is nobody left to tell.
    } finally {
      reporting = false;
    }
  };
}

/** One line each, but an invalid event in a hot loop does not flood the log. */
export function createPrinter(print: (line: string) => void): ErrorCallback {
  let minute = { endsAt: 0, lines: 0 };
  return ({ kind, message }) => {
    if (Date.now() >= minute.endsAt) minute = { endsAt: Date.now() + 60_000, lines: 0 };
    if (kind !== 'invalid' || ++minute.lines <= LINES_A_MINUTE) print(message.replace(/\s+/g, ' '));
  };
}
