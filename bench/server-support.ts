import { setTimeout as sleep } from 'node:timers/promises';

const COUNT_LIMIT_MS = 180_000;

/** Waits until the server's own total is exactly what it was sent. */
export async function awaitTotal(url: string, wanted: number): Promise<void> {
  const deadline = Date.now() + COUNT_LIMIT_MS;
  for (;;) {
    const [{ count }] = await (await fetch(`${url}/v1/counts`)).json();
    if (count === wanted) return;
    if (count > wanted || Date.now() > deadline)
      throw new Error(`${count} events were counted, not ${wanted}.`);
    await sleep(2000);
  }
}
