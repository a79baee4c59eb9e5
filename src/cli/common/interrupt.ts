/**
 * Aborted by the first Ctrl-C or SIGTERM, so that a command can stop in good order. A second one kills. `message`
 * is that of the signal's reason.
 */
export function interruptSignal(message?: string): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) {
    process.on(name, function interrupt() {
      controller.abort(message ? new Error(message) : undefined);
      // Not at once: libraries that find themselves a signal's only listener end the process.
      setImmediate(() => process.off(name, interrupt));
    });
  }
  return controller.signal;
}
