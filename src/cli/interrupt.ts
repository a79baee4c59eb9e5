/** Aborted by the first Ctrl-C or SIGTERM, so that a command can stop in good order. A second one kills. */
export function interruptSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => controller.abort());
  return controller.signal;
}
