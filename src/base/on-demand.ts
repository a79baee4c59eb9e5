/** Opens once, but tries again after a failure. */
export function onDemand<T>(
  open: () => Promise<T>,
  close: (opened: T) => Promise<void>,
): { get(): Promise<T>; close(): Promise<void> } {
  let opening: Promise<T> | undefined;
  return {
    get() {
      opening ??= open().catch((error) => {
        opening = undefined;
        throw error;
      });
      return opening;
    },
    async close() {
      const opened = opening;
      opening = undefined;
      // Whoever asked for it has been told if it failed to open.
      await opened?.then(close, () => {});
    },
  };
}
