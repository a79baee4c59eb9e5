import { PermanentError } from '../../base/errors.js';
import type { JobSummary } from '../job/summary.js';

const TIMEOUT_MS = 15_000;
const PASSING_STATUSES = [408, 425, 429];

/** Posts a failed job as JSON. The URL is a secret, so no error repeats any of it. */
export async function callWebhook(webhookUrl: string, summary: JobSummary): Promise<void> {
  const url = new URL(webhookUrl);
  const headers = new Headers({ 'Content-Type': 'application/json' });
  if (url.username || url.password) {
    const credentials = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`));
    headers.set('Authorization', `Basic ${credentials.toString('base64')}`);
    Object.assign(url, { username: '', password: '' });
  }
  // Chat services show `text`, and take what stands in angle brackets for a link or a mention.
  const text = `Inventory "${summary.id}" of ${summary.bucket} failed: ${summary.error}`.replace(
    /[&<>]/g,
    (character) => ({ '&': '&amp;', '<': '&lt;', '>': '&gt;' })[character] as string,
  );
  const response = await fetch(url, {
    method: 'POST',
    headers,
    body: JSON.stringify({ text, ...summary }),
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error) => {
    throw new Error(`Cannot reach the webhook (${error.cause?.code ?? error.name}).`);
  });
  await response.body?.cancel();
  if (response.ok) return;
  const passing = response.status >= 500 || PASSING_STATUSES.includes(response.status);
  throw new (passing ? Error : PermanentError)(
    `The webhook answered ${response.status}. Check STOCKTAKE_WEBHOOK_URL.`,
  );
}
